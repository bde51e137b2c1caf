//! Launches: every limit is checked and the arguments are copied, but nothing runs.

use std::slice;

use stand_in_driver::KernelLaunch;

use crate::code::*;
use crate::library::{MAX_DYNAMIC_SHARED, NON_PORTABLE_CLUSTERS, threads_in_registers};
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
        let info = &self.function(function)?.info;
        let shared = info.static_shared_bytes + dynamic;
        let resident = specs.threads_per_multiprocessor.min(threads_in_registers(info));
        let by_threads = resident / threads.next_multiple_of(32);
        Ok(by_threads.min(specs.shared_bytes / shared.max(1)).min(32))
    }

    /// A cluster stays inside a group of 16 multiprocessors; those left over run none.
    fn resident_clusters(
        &mut self,
        function: Handle,
        launch: &KernelLaunch,
        cluster: [u32; 3],
    ) -> Result<u32, u32> {
        const GROUP: u32 = 16;
        let specs = self.specs(self.current()?);
        require(specs.capability >= 90, NOT_SUPPORTED)?;
        let most = if self.attribute(function, NON_PORTABLE_CLUSTERS)? == 1 { 16 } else { 8 };
        let info = &self.function(function)?.info;
        let (fixed, most) = (info.cluster, info.max_cluster.map_or(most, |it| most.min(it.into())));
        let fits = (1..=most).contains(&volume(cluster)) && fixed.is_none_or(|it| it == cluster);
        require(fits, INVALID_CLUSTER_SIZE)?;
        let threads = volume(launch.block) as u32;
        let each = self.blocks_per_multiprocessor(function, threads, launch.shared_bytes)?;
        Ok(specs.multiprocessors / GROUP * (GROUP * each / volume(cluster) as u32))
    }

    unsafe fn read_config(&mut self, config: *const Config) -> Result<KernelLaunch, u32> {
        let Config { grid, block, shared_bytes, attributes, attribute_count, .. } = config.read();
        let mut launch = KernelLaunch { grid, block, shared_bytes, ..KernelLaunch::default() };
        for index in 0..attribute_count as usize {
            let Attribute { id, value: Value([x, y, z, ..]) } = attributes.add(index).read();
            match id {
                2 => launch.cooperative = x != 0,
                4 => launch.cluster = Some([x, y, z]),
                6 => launch.dependent = x != 0,
                _ => return Err(self.violation("the stand-in lacks this launch attribute")),
            }
        }
        Ok(launch)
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
        let info = &self.function(function)?.info;
        if let Some(block) = info.required_block {
            require(launch.block == block || launch.block == [1; 3], INVALID_VALUE)?;
            launch.block = block;
        }
        if let Some(cluster) = info.cluster.filter(|_| info.grid_counts_clusters) {
            launch.grid = [0, 1, 2].map(|axis| launch.grid[axis].saturating_mul(cluster[axis]));
        }
        self.check_limits(function, &launch)?;

        launch.device = self.contexts[&self.current()?].device;
        let function = self.function(function)?;
        launch.kernel = function.info.name.clone();
        launch.target = function.target.to_string();
        let sizes = &function.info.parameter_sizes;
        require(sizes.is_empty() || !parameters.is_null(), INVALID_VALUE)?;
        for (index, &size) in sizes.iter().enumerate() {
            launch.args.push(slice::from_raw_parts(parameters.add(index).read(), size).to_vec());
        }
        if launch.dependent && function.target.number < 90 {
            return Err(self.violation("code for a target before 90 cannot wait, and would race"));
        }
        self.microseconds = self.microseconds.wrapping_add(volume(launch.grid));
        self.call.launch = Some(launch);
        Ok(())
    }

    fn check_limits(&mut self, function: Handle, launch: &KernelLaunch) -> Result<(), u32> {
        let specs = self.specs(self.current()?);
        let (height, threads) = (specs.max_grid_height, volume(launch.block));
        require(within(launch.grid, [i32::MAX as u32, height, height]), INVALID_VALUE)?;
        require(within(launch.block, [1024, 1024, 64]), INVALID_VALUE)?;
        let info = &self.function(function)?.info;
        require(threads <= info.max_threads.unwrap_or(1024).into(), INVALID_VALUE)?;
        require(threads <= threads_in_registers(info).into(), LAUNCH_OUT_OF_RESOURCES)?;
        let has_cluster = launch.cluster.or(info.cluster).is_some();
        require(has_cluster || !info.needs_cluster, INVALID_CLUSTER_SIZE)?;
        require(
            launch.shared_bytes <= self.attribute(function, MAX_DYNAMIC_SHARED)?,
            INVALID_VALUE,
        )?;

        let resident = match launch.cluster.or(self.function(function)?.info.cluster) {
            Some(cluster) => {
                let clusters = self.resident_clusters(function, launch, cluster)?;
                let is_whole = (0..3).all(|axis| launch.grid[axis].is_multiple_of(cluster[axis]));
                require(is_whole, INVALID_CLUSTER_SIZE)?;
                clusters * volume(cluster) as u32
            }
            None => {
                self.blocks_per_multiprocessor(function, threads as _, launch.shared_bytes)?
                    * specs.multiprocessors
            }
        };
        let fits = !launch.cooperative || volume(launch.grid) <= resident.into();
        require(fits, COOPERATIVE_LAUNCH_TOO_LARGE)?;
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
        let launch = state.read_config(config)?;
        state.launch(function, (*config).stream, launch, parameters, extra)
    }

    fn cuOccupancyMaxActiveClusters(clusters: *mut u32, function: Handle, config: *const Config) |state| {
        let launch = state.read_config(config)?;
        let cluster = launch.cluster.or(state.function(function)?.info.cluster);
        let count = state.resident_clusters(function, &launch, cluster.ok_or(INVALID_CLUSTER_SIZE)?)?;
        clusters.write(count);
        Ok(())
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
