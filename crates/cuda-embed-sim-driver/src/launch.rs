//! Launches: every limit of the GPU and of the kernel is checked, and the arguments are copied.

use std::slice;

use crate::code::*;
use crate::function::{MAX_DYNAMIC_SHARED, MAX_THREADS};
use crate::host::{LaunchRecord, host, refuse};
use crate::state::{Handle, State, dispatch};
use crate::work::{KernelWork, Work};

/// A pointer to each argument.
pub type Arguments = *const *const u8;

/// The size and the attributes of a launch.
#[derive(Clone, Copy, Default)]
pub struct Shape {
    /// Blocks, also where the kernel's grid was given in clusters.
    pub grid: [u32; 3],
    /// Threads.
    pub block: [u32; 3],
    /// Dynamic shared memory.
    pub shared_bytes: u32,
    /// The blocks of a cluster.
    pub cluster: Option<[u32; 3]>,
    /// Whether the blocks may wait for each other.
    pub is_cooperative: bool,
    /// Whether it may start before the launch ahead of it has ended.
    pub is_dependent: bool,
}

/// `CUlaunchConfig`.
#[repr(C)]
#[allow(missing_docs)]
pub struct LaunchConfig {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub stream: Handle,
    pub attributes: *const Attribute,
    pub attribute_count: u32,
}

/// `CUlaunchAttribute`.
#[repr(C, align(8))]
pub struct Attribute {
    id: u32,
    padding: u32,
    value: [u32; 16],
}

impl LaunchConfig {
    pub(crate) unsafe fn shape(&self) -> Result<Shape, u32> {
        let Self { grid, block, shared_bytes, .. } = *self;
        let mut shape = Shape { grid, block, shared_bytes, ..Shape::default() };
        for index in 0..self.attribute_count as usize {
            let Attribute { id, value: [x, y, z, ..], .. } = self.attributes.add(index).read();
            match id {
                2 => shape.is_cooperative = x != 0,
                4 => shape.cluster = Some([x, y, z]),
                6 => shape.is_dependent = x != 0,
                // These are hints for caches and for scheduling.
                0 | 1 | 3 | 5 | 8..=10 | 14 => {}
                _ => {
                    return Err(refuse(
                        &format!("the launch attribute number {id}"),
                        "test this on a real GPU",
                    ));
                }
            }
        }
        Ok(shape)
    }
}

pub(crate) fn volume(size: [u32; 3]) -> u64 {
    size.iter().fold(1, |product: u64, &each| product.saturating_mul(each.into()))
}

impl Shape {
    /// Whether any kernel could have a launch of this size.
    pub fn is_possible(&self, max_grid_height: u32) -> bool {
        let within = |size: [u32; 3], limit: [u32; 3]| {
            (0..3).all(|axis| (1..=limit[axis]).contains(&size[axis]))
        };
        within(self.grid, [i32::MAX as u32, max_grid_height, max_grid_height])
            && within(self.block, [1024, 1024, 64])
            && volume(self.block) <= 1024
    }
}

/// The buffer of arguments in the `extra` list of a launch.
unsafe fn packed_arguments<'a>(mut extra: Arguments) -> Result<&'a [u8], u32> {
    let (mut buffer, mut len) = (std::ptr::null(), 0);
    while !extra.read().is_null() {
        match (extra.read().addr(), extra.add(1).read()) {
            (1, value) => buffer = value,
            (2, value) if !value.is_null() => len = value.cast::<usize>().read(),
            _ => return Err(INVALID_VALUE),
        }
        extra = extra.add(2);
    }
    require(!buffer.is_null(), INVALID_VALUE).map(|()| slice::from_raw_parts(buffer, len))
}

impl State {
    /// Checks and queues a launch.
    pub unsafe fn launch(
        &mut self,
        function: Handle,
        stream: Handle,
        mut shape: Shape,
        pointers: Arguments,
        extra: Arguments,
    ) -> Result<(), u32> {
        self.capture_of(stream)?;
        let (key, multiprocessors) =
            (self.function_key(function)?, self.multiprocessors_of(stream)?);
        let (info, target) = (&self.functions[&key].info, self.functions[&key].target);
        if let Some(block) = info.required_block() {
            require(shape.block == block || shape.block == [1; 3], INVALID_VALUE)?;
            shape.block = block;
        }
        if let Some(cluster) = info.cluster().filter(|_| info.block_size().is_some()) {
            shape.grid = [0, 1, 2].map(|axis| shape.grid[axis].saturating_mul(cluster[axis]));
        }
        let (resident_blocks, kernel) =
            (self.check_limits(key, &shape, multiprocessors)?, info.name().to_owned());
        let args = read_arguments(info, pointers, extra)?;
        if !extra.is_null() {
            self.doubt("a packed parameter buffer is wrong for some targets");
        }
        if shape.is_dependent && target.arch().number() < 90 {
            self.doubt("code for a target before 90 cannot wait, and would race");
        }
        let work = self.work(key, shape, &args, resident_blocks)?;
        let (is_captured, device) = (self.queue(stream, work)?, self.context()?.device);
        self.microseconds = self.microseconds.wrapping_add(volume(shape.grid));
        self.record.launch =
            Some(LaunchRecord { kernel, target, device, shape, is_captured, args });
        Ok(())
    }

    /// Returns how many of the launch's blocks that many multiprocessors hold at once.
    fn check_limits(&self, key: Handle, shape: &Shape, multiprocessors: u32) -> Result<u64, u32> {
        let (specs, info, threads) =
            (self.specs()?, &self.functions[&key].info, volume(shape.block));
        require(
            shape.is_possible(specs.max_grid_height)
                && threads <= info.max_threads().unwrap_or(1024).into(),
            INVALID_VALUE,
        )?;
        require(threads <= self.attribute(key, MAX_THREADS)?.into(), LAUNCH_OUT_OF_RESOURCES)?;
        let cluster = shape.cluster.or(info.cluster());
        require(cluster.is_some() || !info.needs_cluster(), INVALID_CLUSTER_SIZE)?;
        require(shape.shared_bytes <= self.attribute(key, MAX_DYNAMIC_SHARED)?, INVALID_VALUE)?;
        let resident = match cluster {
            Some(cluster) => {
                let clusters = self.resident_clusters(key, shape, cluster)?;
                require(
                    (0..3).all(|axis| shape.grid[axis].is_multiple_of(cluster[axis])),
                    INVALID_CLUSTER_SIZE,
                )?;
                u64::from(clusters) * volume(cluster)
            }
            None => u64::from(
                self.resident_blocks(key, threads, shape.shared_bytes.into())? * multiprocessors,
            ),
        };
        require(
            !shape.is_cooperative || volume(shape.grid) <= resident,
            COOPERATIVE_LAUNCH_TOO_LARGE,
        )
        .map(|()| resident)
    }

    fn work(
        &mut self,
        key: Handle,
        shape: Shape,
        args: &[Vec<u8>],
        resident_blocks: u64,
    ) -> Result<Work, u32> {
        if host().config().settings.is_none() {
            return Ok(Work::Nothing);
        }
        let info = &self.functions[&key].info;
        if shape.cluster.or(info.cluster()).is_some_and(|cluster| volume(cluster) > 1) {
            let name = info.demangled().unwrap_or(info.name().to_owned());
            return Err(refuse(
                &format!("clusters (in a launch of `{name}`)"),
                "test this kernel on a real GPU",
            ));
        }
        let (program, mut params) = (self.program(key)?, Vec::new());
        if !program.params().map(|(_, len)| len).eq(args.iter().map(Vec::len)) {
            return Err(refuse(
                "PTX whose parameters differ from its machine code's",
                "embed PTX for the same architecture",
            ));
        }
        for ((offset, _), arg) in program.params().zip(args) {
            params.resize(offset, 0);
            params.extend(arg);
        }
        Ok(Work::Launch(KernelWork {
            program,
            shape,
            params,
            resident_blocks,
            multiprocessors: self.specs()?.multiprocessors,
        }))
    }
}

/// The bytes of each argument, of the size that the image gives its parameter.
unsafe fn read_arguments(
    kernel: &cuda_fatbin::Kernel,
    pointers: Arguments,
    extra: Arguments,
) -> Result<Vec<Vec<u8>>, u32> {
    let (packed, mut end) =
        ((!extra.is_null()).then(|| packed_arguments(extra)).transpose()?, 0_usize);
    let argument = |(index, param): (usize, &cuda_fatbin::Param)| {
        let aligned = end.next_multiple_of(param.align().unwrap_or(1).max(1) as usize);
        let (offset, len) =
            (param.offset().map_or(aligned, |offset| offset as usize), param.size() as usize);
        end = offset + len;
        match packed {
            Some(packed) => packed.get(offset..end).map(<[u8]>::to_vec).ok_or(INVALID_VALUE),
            None if pointers.is_null() || pointers.add(index).read().is_null() => {
                Err(INVALID_VALUE)
            }
            None => Ok(slice::from_raw_parts(pointers.add(index).read(), len).to_vec()),
        }
    };
    kernel.params().iter().enumerate().map(argument).collect()
}

exports! { via dispatch;
    [ptsz]
    fn cuLaunchKernel(
        function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
        shared_bytes: u32, stream: Handle, pointers: Arguments, extra: Arguments,
    ) |state| {
        let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
        state.launch(function, stream, Shape { grid, block, shared_bytes, ..Shape::default() }, pointers, extra)
    }

    [ptsz]
    fn cuLaunchCooperativeKernel(
        function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
        shared_bytes: u32, stream: Handle, pointers: Arguments,
    ) |state| {
        let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
        let shape = Shape { grid, block, shared_bytes, is_cooperative: true, ..Shape::default() };
        state.launch(function, stream, shape, pointers, std::ptr::null())
    }

    [ptsz]
    fn cuLaunchKernelEx(config: Option<&LaunchConfig>, function: Handle, pointers: Arguments, extra: Arguments) |state| {
        let config = config.ok_or(INVALID_VALUE)?;
        state.launch(function, config.stream, config.shape()?, pointers, extra)
    }
}
