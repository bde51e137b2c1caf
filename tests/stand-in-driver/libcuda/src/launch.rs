//! Launches: every limit is checked and the arguments are copied, but nothing runs.

use std::slice;

use stand_in_driver::KernelLaunch;

use crate::code::*;
use crate::library::{MAX_DYNAMIC_SHARED, NON_PORTABLE_CLUSTERS};
use crate::state::{Handle, State};

#[repr(C)]
struct Config {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    stream: Handle,
    attributes: *const Attribute,
    attribute_count: u32,
}

#[repr(C)]
struct Attribute {
    id: u32,
    value: Value,
}

#[repr(C, align(8))]
struct Value([u32; 16]);

fn volume(dims: [u32; 3]) -> u64 {
    dims.iter().fold(1, |product: u64, &size| product.saturating_mul(size.into()))
}

fn within(dims: [u32; 3], limit: [u32; 3]) -> bool {
    (0..3).all(|axis| (1..=limit[axis]).contains(&dims[axis]))
}

impl State {
    /// Registers are left out of the count.
    fn blocks_per_multiprocessor(
        &mut self,
        function: Handle,
        threads: u32,
        dynamic: u32,
    ) -> Result<u32, u32> {
        let specs = self.specs(self.current()?);
        if dynamic > self.attribute(function, MAX_DYNAMIC_SHARED)? {
            return Ok(0);
        }
        let shared = self.function(function)?.static_shared() + dynamic;
        let by_threads = specs.threads_per_multiprocessor / threads.next_multiple_of(32);
        Ok(by_threads.min(specs.shared_bytes / shared.max(1)).min(32))
    }

    unsafe fn launch(
        &mut self,
        function: Handle,
        stream: Handle,
        mut launch: KernelLaunch,
        parameters: *const *const u8,
        extra: *const *const u8,
    ) -> Result<(), u32> {
        if !extra.is_null() {
            return Err(self.violation("a packed parameter buffer is wrong for some targets"));
        }
        launch.captured = self.queue(stream)?;
        let is_kernel = self.kernels.contains_key(&function);
        let function = if is_kernel { self.function_of(function)? } else { function };
        self.check_limits(function, &launch)?;

        launch.device = self.contexts[&self.current()?].device;
        let function = self.function(function)?;
        launch.kernel = function.info.name().to_owned();
        launch.target = function.target.to_string();
        require(function.info.params().is_empty() || !parameters.is_null(), INVALID_VALUE)?;
        for (index, parameter) in function.info.params().iter().enumerate() {
            let bytes = slice::from_raw_parts(parameters.add(index).read(), parameter.size() as _);
            launch.args.push(bytes.to_vec());
        }
        if launch.dependent && function.target.arch().number() < 90 {
            return Err(self.violation("code for a target before 90 cannot wait, and would race"));
        }
        self.call.launch = Some(launch);
        Ok(())
    }

    fn check_limits(&mut self, function: Handle, launch: &KernelLaunch) -> Result<(), u32> {
        let specs = self.specs(self.current()?);
        let (height, threads) = (specs.max_grid_height, volume(launch.block));
        require(within(launch.grid, [i32::MAX as u32, height, height]), INVALID_VALUE)?;
        require(within(launch.block, [1024, 1024, 64]), INVALID_VALUE)?;
        require(threads <= self.attribute(function, 0)?.into(), INVALID_VALUE)?;
        require(
            launch.shared_bytes <= self.attribute(function, MAX_DYNAMIC_SHARED)?,
            INVALID_VALUE,
        )?;

        let fixed = self.function(function)?.info.cluster();
        if let Some(cluster) = launch.cluster.or(fixed) {
            require(specs.capability >= 90, NOT_SUPPORTED)?;
            let most = if self.attribute(function, NON_PORTABLE_CLUSTERS)? == 1 { 16 } else { 8 };
            let fits = (1..=most).contains(&volume(cluster))
                && fixed.is_none_or(|fixed| fixed == cluster)
                && (0..3).all(|axis| launch.grid[axis].is_multiple_of(cluster[axis]));
            require(fits, INVALID_CLUSTER_SIZE)?;
        }
        if launch.cooperative {
            let each =
                self.blocks_per_multiprocessor(function, threads as _, launch.shared_bytes)?;
            let fits = volume(launch.grid) <= (each * specs.multiprocessors).into();
            require(fits, COOPERATIVE_LAUNCH_TOO_LARGE)?;
        }
        Ok(())
    }
}

exports! {
    #[idle({})]
    fn cuLaunchKernel(
        function: Handle,
        grid_x: u32, grid_y: u32, grid_z: u32,
        block_x: u32, block_y: u32, block_z: u32,
        shared_bytes: u32, stream: Handle, parameters: *const *const u8, extra: *const *const u8,
    ) |state| {
        let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
        let launch = KernelLaunch { grid, block, shared_bytes, ..KernelLaunch::default() };
        state.launch(function, stream, launch, parameters, extra)
    }

    #[idle({})]
    fn cuLaunchKernelEx(
        config: *const Config, function: Handle, parameters: *const *const u8, extra: *const *const u8,
    ) |state| {
        let Config { grid, block, shared_bytes, stream, attributes, attribute_count } = config.read();
        let mut launch = KernelLaunch { grid, block, shared_bytes, ..KernelLaunch::default() };
        for index in 0..attribute_count as usize {
            let Attribute { id, value: Value([x, y, z, ..]) } = attributes.add(index).read();
            match id {
                2 => launch.cooperative = x != 0,
                4 => launch.cluster = Some([x, y, z]),
                6 => launch.dependent = x != 0,
                _ => return Err(state.violation("the stand-in lacks this launch attribute")),
            }
        }
        state.launch(function, stream, launch, parameters, extra)
    }

    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
        blocks: *mut u32, function: Handle, threads: i32, shared_bytes: usize,
    ) |state| {
        require(threads > 0, INVALID_VALUE)?;
        let count = state.blocks_per_multiprocessor(function, threads as _, shared_bytes as _)?;
        blocks.write(count);
        Ok(())
    }
}
