//! The machine that a test asked for, and the record of its calls.

use std::cell::Cell;
use std::fs::File;
use std::io::Write;
use std::sync::{LazyLock, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use cuda_embed_sim_driver::Finding;
use cuda_embed_sim_driver::code::{Refusal, STUB_LIBRARY, UNKNOWN};
use cuda_embed_sim_driver::device::Specs;
use cuda_embed_sim_driver::host::{Config, Host, LaunchRecord, Linker, Record};
use cuda_embed_sim_driver::launch::Shape;
use cuda_embed_sim_driver::linker::Input;
use cuda_fatbin::occupancy::Multiprocessor;
use stand_in_driver::jit_link::{self, Kind};
use stand_in_driver::protocol::{self, HOST_FUNCTION_RETURNED, VARIABLE};
use stand_in_driver::{Call, Gpu, KernelLaunch};

use crate::control;

pub struct StandIn;

static REQUEST: LazyLock<protocol::Config> = LazyLock::new(|| {
    let json =
        std::env::var(VARIABLE).expect("start the stand-in through stand_in_driver::Machine");
    serde_json::from_str(&json).unwrap()
});

/// The host functions that no `cuStreamSynchronize` has waited for yet.
static HOST_FUNCTIONS: Mutex<Vec<JoinHandle<()>>> = Mutex::new(Vec::new());

thread_local! {
    /// What the driver reported of the call in progress.
    static REPORT: Cell<Option<String>> = const { Cell::new(None) };
}

fn specs(gpu: &Gpu) -> Specs {
    let stand_in_driver::Specs {
        name,
        capability,
        multiprocessors,
        max_grid_height,
        shared_bytes,
        threads_per_multiprocessor,
    } = gpu.specs();
    let (max_warps, shared_bytes) =
        (u64::from(threads_per_multiprocessor) / 32, u64::from(shared_bytes) + 1024);
    let known = Multiprocessor::of(cuda_fatbin::Gpu::new(capability / 10, capability % 10));
    let multiprocessor = known.unwrap_or(Multiprocessor {
        number: capability,
        max_warps,
        max_blocks: 32,
        shared_bytes,
    });
    Specs { name: name.to_owned(), multiprocessor, multiprocessors, max_grid_height }
}

fn append(call: &Call) {
    static LOG: LazyLock<File> =
        LazyLock::new(|| File::options().append(true).open(&REQUEST.log).unwrap());
    (&*LOG).write_all((serde_json::to_string(call).unwrap() + "\n").as_bytes()).unwrap();
}

fn launch(
    LaunchRecord { kernel, target, device, shape, is_captured: captured, args }: LaunchRecord,
) -> KernelLaunch {
    let Shape {
        grid,
        block,
        shared_bytes,
        cluster,
        is_cooperative: cooperative,
        is_dependent: dependent,
    } = shape;
    let target = target.to_string();
    KernelLaunch {
        kernel,
        target,
        device,
        grid,
        block,
        shared_bytes,
        cluster,
        cooperative,
        dependent,
        captured,
        args,
    }
}

impl Host for StandIn {
    fn config(&self) -> &Config {
        static CONFIG: LazyLock<Config> = LazyLock::new(|| Config {
            gpus: REQUEST.gpus.iter().map(specs).collect(),
            version: Some(REQUEST.version),
            is_eager: REQUEST.eager,
            toolkits: REQUEST.toolkits.clone(),
            assembled: REQUEST.log.with_file_name("assembled"),
            memory_bytes: 1 << 30,
            settings: None,
        });
        &CONFIG
    }

    fn report(&self, finding: &Finding) {
        REPORT.set(Some(finding.to_string()));
    }

    #[inline]
    fn intercept(&self, name: &'static str) -> Option<u32> {
        if control::is_idle_call(name) {
            return Some(0);
        }
        let code =
            REQUEST.stub.then_some(STUB_LIBRARY).or_else(|| control::planned_failure(name))?;
        append(&Call { name: name.to_owned(), code, ..Call::default() });
        Some(code)
    }

    fn record(&self, name: &'static str, code: u32, record: Record) {
        let Record { stream, event, image, launch, doubt } = record;
        if name == "cuStreamSynchronize" {
            let running = std::mem::take(&mut *HOST_FUNCTIONS.lock().unwrap());
            running.into_iter().for_each(|thread| thread.join().unwrap());
        }
        let violation = REPORT.try_with(Cell::take).ok().flatten().or(doubt.map(str::to_owned));
        append(&Call {
            name: name.to_owned(),
            code,
            stream,
            event,
            image,
            launch: launch.map(self::launch),
            violation,
        });
        if name == "cuLibraryLoadData" {
            // A real load takes a while, which is when other threads would start a second one.
            std::thread::sleep(Duration::from_millis(3));
        }
    }

    /// As on a real driver, it runs on another thread, and the program goes on meanwhile.
    fn call(&self, function: Box<dyn FnOnce() + Send>) {
        HOST_FUNCTIONS.lock().unwrap().push(std::thread::spawn(|| {
            function();
            append(&Call { name: HOST_FUNCTION_RETURNED.to_owned(), ..Call::default() });
        }));
    }

    fn linker(&self) -> Option<Linker> {
        REQUEST.linker.is_some().then_some(link_with_nvjitlink)
    }
}

fn link_with_nvjitlink(capability: u32, inputs: &[Input]) -> Result<Vec<u8>, Refusal> {
    let input = |Input { name, image, .. }: &Input| {
        let kind = match image[0] {
            0x7F => Kind::Cubin,
            0x50 => Kind::Fatbin,
            _ => Kind::Ptx,
        };
        jit_link::Input { name: name.clone(), kind, bytes: image.clone() }
    };
    let inputs = Vec::from_iter(inputs.iter().map(input));
    let library = REQUEST.linker.as_ref().expect("`linker` has checked this");
    jit_link::link(library, &format!("sm_{capability}"), &inputs).map_err(|log| (UNKNOWN, log))
}
