#[cuda_kernel]
unsafe fn mixed(
    a: i8, b: u8, c: i16, d: u16, e: i32, f: u32, g: i64, h: u64, i: usize, j: isize, k: f32, l: f64,
    m: bool, n: f16, o: &[bf16], p: Option<&mut [[f32; 3]]>, q: DeviceAddr<float4>, r: Params,
    out: &mut [f32],
) {
    r#"out[0] = k + r.gravity.x;"#
}
