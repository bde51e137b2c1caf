//! Arrays, textures, surfaces and tensor maps, which the simulator refuses. No kernel reads them
//! here, so the address of a description serves as its handle.

use cuda_embed_sim_driver::code::{INVALID_VALUE, give, require};
use cuda_embed_sim_driver::state::dispatch;
use cuda_embed_sim_driver::{exports, memory};

unsafe fn create(handle: *mut usize, description: usize) -> Result<(), u32> {
    require(description != 0, INVALID_VALUE).and_then(|()| give(handle, description))
}

exports! { via dispatch;
    fn cuArray3DCreate_v2(array: *mut usize, description: usize) |_| {
        create(array, description)
    }

    fn cuSurfObjectCreate(surface: *mut usize, resource: usize) |_| {
        create(surface, resource)
    }

    fn cuTexObjectCreate(texture: *mut usize, resource: usize) |_| {
        create(texture, resource)
    }

    // The real map is opaque; this one holds the tensor's address.
    fn cuTensorMapEncodeTiled(map: *mut [u64; 16], _type: u32, _rank: u32, address: u64) |_| {
        let is_aligned = map.addr().is_multiple_of(64) && address.is_multiple_of(16);
        require(is_aligned && memory::describe(address).is_some(), INVALID_VALUE)?;
        give(map, [address; 16])
    }
}
