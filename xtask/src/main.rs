//! `cargo xtask`: set-up, tests and benchmarks of this repository.

mod api;
mod bench;
mod bench_bind;
mod bench_launch;
mod calls;
mod compare;
mod corpus;
mod demo;
mod edit_test;
mod editor;
mod fetch;
mod front_ends;
mod gpu_bundle;
mod minimal_versions;
mod package;
mod platforms;
mod ports;
mod released;
mod same_code;
mod shell;
mod sim;
mod skips;
mod subjects;
mod team;
mod test;
mod windows;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Compares the public interface with its listing in api/
    Api(api::Api),
    /// Times builds of candle's kernels beside nvcc and cudaforge
    Bench(bench::Bench),
    /// Runs `bind!` over published kernels, and times what it adds to `cargo check`
    BenchBind(bench_bind::Options),
    /// Times `cargo check` of a large `#[cuda_extern]` block, beside the same block unchecked
    BenchExterns(calls::BenchExterns),
    /// Times a launch beside cudarc's builder, over a driver that does nothing
    BenchLaunch,
    /// Times builds of mistralrs-paged-attn as a `Library`, beside its own script and nvcc
    BenchLibrary(ports::BenchLibrary),
    /// Type-checks the candle example, which first compiles all of candle's own kernels
    Candle,
    /// Compares `inspect` and `extract` with cuobjdump on NVIDIA's libraries, and times them
    Compare(compare::Compare),
    /// Compares `kernels` with cuobjdump and ptxas on candle's kernels, and times it and `asm`
    CompareTuning(compare::tuning::CompareTuning),
    /// Builds candle's kernels into one binary, compares it with cuobjdump, and launches one
    Corpus(corpus::Corpus),
    /// Builds the quick start, lists the targets in it, and runs it on the GPU or the simulator
    Demo,
    /// Edits published kernels at random, and compares each warm build with a cold one
    EditTest(edit_test::EditTest),
    /// Checks the examples and candle's kernels with clangd, through `compile-commands`
    Editor(editor::Editor),
    /// Builds libraries, shards and prebuilt folders under kills, races, damage and full disks
    Faults(test::Faults),
    /// Lists the architectures for which an nvcc makes the same PTX of candle's kernels
    FrontEnds(front_ends::FrontEnds),
    /// Makes a folder that runs the GPU suite on a machine with a driver and no cargo
    GpuBundle(gpu_bundle::GpuBundle),
    /// Type-checks the published crates with the oldest dependencies that they allow
    MinimalVersions,
    /// Builds and simulates the examples outside the checkout, from packaged crates and a git URL
    Package(package::Package),
    /// Type-checks for Windows and runs on aarch64 under qemu, with the oldest supported Rust
    Platforms(platforms::Options),
    /// Moves five published crates to `Library`, and compares each with its own build
    Ports(ports::Ports),
    /// Calls thousands of random C++ signatures through `bind!`, and compares every field
    RandomCalls(calls::RandomCalls),
    /// Builds and runs the programs of each release against today's crates
    Released,
    /// Compares the instructions of published kernels with nvcc's, and the cost of the two builds
    SameCode(same_code::SameCode),
    /// Runs other people's tests on the simulator, and times it beside its peers
    #[command(subcommand)]
    Sim(sim::Sim),
    /// Runs a real build cluster on loopback, and times what a team's builds share
    Team(team::Team),
    /// Fails if CI's output shows a skip that .ci/skips does not list
    Skips(skips::Skips),
    /// Runs the tests, after fetching what they need
    Test(test::Test),
    /// Installs the CUDA toolkit for this user, and prints the folder of its programs
    Toolkit,
    /// Builds and tests under Wine, with the Windows releases of Cargo and nvcc
    Windows(windows::Windows),
}

fn main() -> ExitCode {
    let outcome: Result<()> = match Task::parse() {
        Task::Api(task) => task.run(),
        Task::Bench(task) => task.run(),
        Task::BenchBind(options) => bench_bind::run(options),
        Task::BenchExterns(task) => task.run(),
        Task::BenchLaunch => bench_launch::run(),
        Task::BenchLibrary(task) => task.run(),
        Task::Candle => test::candle_example(),
        Task::Compare(task) => task.run(),
        Task::CompareTuning(task) => task.run(),
        Task::Corpus(task) => task.run(),
        Task::Demo => demo::run(),
        Task::EditTest(task) => task.run(),
        Task::Editor(task) => task.run(),
        Task::Faults(task) => task.run(),
        Task::FrontEnds(task) => task.run(),
        Task::GpuBundle(task) => task.run(),
        Task::MinimalVersions => minimal_versions::run(),
        Task::Package(task) => task.run(),
        Task::Platforms(options) => platforms::run(options),
        Task::Ports(task) => task.run(),
        Task::RandomCalls(task) => task.run(),
        Task::Released => released::run(),
        Task::SameCode(task) => task.run(),
        Task::Sim(task) => task.run(),
        Task::Team(task) => task.run(),
        Task::Skips(task) => task.run(),
        Task::Test(task) => task.run(),
        Task::Toolkit => fetch::toolkit().map(|bin| println!("{}", bin.display())),
        Task::Windows(task) => task.run(),
    };
    if let Err(error) = &outcome {
        eprintln!("error: {error:#}");
    }
    ExitCode::from(u8::from(outcome.is_err()))
}
