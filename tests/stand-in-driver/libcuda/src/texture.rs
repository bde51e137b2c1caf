//! Arrays, textures and surfaces. They are only handles, since no kernel reads them.

use std::ffi::c_void;

use crate::code::*;
use crate::state::{Handle, State};

impl State {
    unsafe fn create(
        &mut self,
        handle: *mut Handle,
        description: *const c_void,
    ) -> Result<(), u32> {
        self.current()?;
        require(!description.is_null(), INVALID_VALUE)?;
        handle.write(self.new_handle());
        Ok(())
    }
}

exports! {
    fn cuArray3DCreate_v2(array: *mut Handle, description: *const c_void) |state| {
        state.create(array, description)
    }

    fn cuSurfObjectCreate(surface: *mut Handle, resource: *const c_void) |state| {
        state.create(surface, resource)
    }

    fn cuTexObjectCreate(
        texture: *mut Handle, resource: *const c_void, _sampler: *const c_void, _view: *const c_void,
    ) |state| {
        state.create(texture, resource)
    }
}
