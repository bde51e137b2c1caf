//! `Module::kernel`, `args!` and `include_image!`.

use cuda_embed_runtime::{DeviceAddr, ErrorKind, Launch, Module, Null, args, include_image};
use stand_in_driver::{last_launch, take_calls};
use type_tests::cuda_modules::{KINDS, NAMES};
use type_tests::kinds::{Base, Inner, Params, Tag};

use crate::on_stream;

#[test]
fn a_kernel_chosen_at_run_time_gets_its_arguments() {
    on_stream(|stream| unsafe {
        let (x, mut y) =
            (stream.alloc_zeros::<f32>(4).unwrap(), stream.alloc_zeros::<f32>(4).unwrap());
        let [x_at, y_at] = [&x, &y].map(|buffer| DeviceAddr::of(buffer, stream));
        let kernel = NAMES.kernel(format!("affine_{}", "f32")).unwrap();
        let expect = |n: u32, x: DeviceAddr<f32>, y: DeviceAddr<f32>| {
            let bytes = [&n.to_le_bytes()[..], &x.get().to_le_bytes(), &y.get().to_le_bytes()];
            assert_eq!(last_launch().args, bytes);
        };

        let made_earlier = args![x.len() as u32 + 1, &x, &mut y];
        kernel.launch(stream, Launch::new(1, 1), made_earlier).unwrap();
        expect(5, x_at, y_at);
        kernel.launch(stream, Launch::new(1, 1), args![0u32, Null, Some(&mut y),]).unwrap();
        expect(0, DeviceAddr::null(), y_at);
        kernel.launch(stream, Launch::new(1, 1), args![2u32, Some(&x.slice(1..)), x_at]).unwrap();
        expect(2, x_at.offset(1), x_at);
    });
}

#[test]
fn large_and_empty_structs_pass_by_name_too() {
    on_stream(|stream| unsafe {
        let p = Params {
            on: true,
            inner: Inner { id: 1, weight: 2.0 },
            matrix: [[0.0, 0.0], [0.0, 9.0]],
        };
        KINDS.kernel("nested").unwrap().launch(stream, Launch::new(1, 1), args![Null, p]).unwrap();
        let sent = &last_launch().args[1];
        assert_eq!((sent[0], &sent[36..]), (1, &9f32.to_le_bytes()[..]));

        KINDS
            .kernel("empty_struct")
            .unwrap()
            .launch(stream, Launch::new(1, 1), args![Null, Tag, 3])
            .unwrap();
        assert_eq!(last_launch().args[1..], [&[0][..], &3i32.to_le_bytes()]);
    });
}

#[test]
fn a_wrong_argument_is_named_before_anything_reaches_the_driver() {
    on_stream(|stream| {
        let (x, mut y) =
            (stream.alloc_zeros::<f32>(4).unwrap(), stream.alloc_zeros::<f32>(4).unwrap());
        let doubles = stream.alloc_zeros::<f64>(4).unwrap();
        let (affine, nested) =
            (NAMES.kernel("affine_f32").unwrap(), KINDS.kernel("nested").unwrap());
        take_calls();
        macro_rules! refused {
            ($kernel:expr, [$($arg:expr),*], $words:literal) => {
                let error = unsafe { $kernel.launch(stream, Launch::new(1, 1), args![$($arg),*]) }.unwrap_err();
                assert!(error.kind() == ErrorKind::Argument && error.to_string().contains($words), "{error}");
            };
        }
        refused!(
            affine,
            [],
            "takes 3 arguments, not 0: affine_f32(unsigned int n, const float* x, float* y)"
        );
        refused!(affine, [4, &x, &mut y], "argument 1: `n` is i32 in Rust but u32 in affine_f32(");
        refused!(affine, [Null, &x, &mut y], "`n` is a buffer");
        refused!(affine, [4u32, &doubles, &mut y], "`x[_]` is f64 in Rust but f32");
        refused!(affine, [4u32, &x, &y], "pass it as `&mut`");
        refused!(affine, [4u32, 0u64, &mut y], "`x` is u64 in Rust but a pointer to f32");
        refused!(
            nested,
            [Null, Base { count: 0, scale: 0.0 }],
            "`p.count` is i32 in Rust but bool"
        );
        assert_eq!(take_calls().len(), 0);
    });
}

#[test]
fn an_included_image_launches_by_name() {
    static PTX: Module = include_image!("../../kernels/ready.ptx");
    static FATBIN: Module = include_image!(concat!(env!("OUT_DIR"), "/ready.fatbin"));

    let text = include_bytes!("../../kernels/ready.ptx");
    assert_eq!((PTX.name(), &PTX.bytes()[..text.len()]), ("ready.ptx", &text[..]));
    assert_eq!(FATBIN.bytes(), include_bytes!(concat!(env!("OUT_DIR"), "/ready.fatbin")));
    on_stream(|stream| unsafe {
        for (n, module) in [(7u32, &PTX), (8, &FATBIN)] {
            let ready = module.kernel("ready").unwrap();
            ready.launch(stream, Launch::new(1, 1), args![n, Null]).unwrap();
            assert_eq!(last_launch().args, [&n.to_le_bytes()[..], &[0; 8]]);

            let error = ready.launch(stream, Launch::new(1, 1), args![0u64, Null]).unwrap_err();
            assert!(
                error.to_string().contains("argument 1 has 8 bytes, but the kernel takes 4"),
                "{error}"
            );
        }
    });
}
