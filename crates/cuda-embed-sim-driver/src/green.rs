//! Green contexts. Each is a context of its own here, and its handle serves as its `CUcontext` too.

use crate::code::*;
use crate::state::{Handle, State, dispatch};

/// `CU_DEV_RESOURCE_TYPE_SM`.
const MULTIPROCESSORS: u32 = 1;

/// `CUdevResource`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Resource {
    kind: u32,
    padding: [u32; 23],
    multiprocessors: u32,
    rest: [u32; 11],
}

impl Resource {
    fn of(multiprocessors: u32) -> Self {
        Self { kind: MULTIPROCESSORS, padding: [0; 23], multiprocessors, rest: [0; 11] }
    }
}

impl State {
    /// The multiprocessors of a green context.
    fn share_of(&self, green: Handle) -> Result<u32, u32> {
        self.contexts.get(&green).and_then(|context| context.share).ok_or(INVALID_CONTEXT)
    }

    /// The green context that runs the work of a stream, if one does.
    fn green_of(&mut self, stream: Handle) -> Result<Option<Handle>, u32> {
        let stream = self.stream(stream)?;
        let context = stream.green.unwrap_or(stream.context);
        Ok(self.share_of(context).is_ok().then_some(context))
    }

    /// The multiprocessors that the work of a stream can use.
    pub(crate) fn multiprocessors_of(&mut self, stream: Handle) -> Result<u32, u32> {
        match self.green_of(stream)? {
            Some(green) => self.share_of(green),
            None => Ok(self.specs()?.multiprocessors),
        }
    }
}

exports! { via dispatch;
    fn cuDeviceGetDevResource(device: i32, resource: *mut Resource, kind: u32) |state| {
        require(kind == MULTIPROCESSORS, INVALID_VALUE)?;
        give(resource, Resource::of(state.device(device)?.multiprocessors))
    }

    // Groups are rounded up to a multiple of 8, which every architecture allows.
    fn cuDevSmResourceSplitByCount(
        groups: *mut Resource, count: Option<&mut u32>, input: Option<&Resource>, remaining: *mut Resource,
        _flags: u32, least: u32,
    ) |_| {
        let (count, all) = (count.ok_or(INVALID_VALUE)?, input.ok_or(INVALID_VALUE)?.multiprocessors);
        require(all > 0 && least <= all, INVALID_VALUE)?;
        let each = least.max(1).next_multiple_of(8).min(all);
        *count = if groups.is_null() { all / each } else { (all / each).min(*count) };
        if !groups.is_null() {
            (0..*count as usize).for_each(|index| groups.add(index).write(Resource::of(each)));
        }
        let _ = give(remaining, Resource::of(all - *count * each));
        Ok(())
    }

    // A description is its number of multiprocessors.
    fn cuDevResourceGenerateDesc(description: *mut usize, resources: *const Resource, count: u32) |_| {
        require(!resources.is_null() && count > 0, INVALID_VALUE)?;
        let resources = std::slice::from_raw_parts(resources, count as usize);
        give(description, resources.iter().map(|resource| resource.multiprocessors as usize).sum())
    }

    fn cuGreenCtxCreate(green: *mut Handle, description: usize, device: i32, flags: u32) |state| {
        let all = state.device(device)?.multiprocessors as usize;
        require(flags == 1 && (1..=all).contains(&description), INVALID_VALUE)?;
        let mut context = state.new_context(device)?;
        context.share = Some(description as u32);
        let handle = context.id;
        state.contexts.insert(handle, context);
        give(green, handle)
    }

    fn cuGreenCtxDestroy(green: Handle) |state| {
        state.share_of(green).and_then(|_| state.destroy_context(green))
    }

    fn cuCtxFromGreenCtx(context: *mut Handle, green: Handle) |state| {
        state.share_of(green).and_then(|_| give(context, green))
    }

    fn cuGreenCtxGetDevResource(green: Handle, resource: *mut Resource, kind: u32) |state| {
        require(kind == MULTIPROCESSORS, INVALID_VALUE)?;
        give(resource, Resource::of(state.share_of(green)?))
    }

    // The stream shares the current context's modules and events.
    fn cuGreenCtxStreamCreate(stream: *mut Handle, green: Handle, flags: u32, priority: i32) |state| {
        state.share_of(green).and(require(flags == 1, INVALID_VALUE))?;
        let handle = state.create_stream(flags, priority)?;
        state.stream(handle)?.green = Some(green);
        give(stream, handle)
    }

    fn cuStreamGetGreenCtx(stream: Handle, green: *mut Handle) |state| {
        give(green, state.green_of(stream)?.unwrap_or(0))
    }
}
