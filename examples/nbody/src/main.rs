//! One step of an n-body simulation: two linked files, structs, and `__constant__` data.

use cuda_embed_runtime::vector::float3;
use cuda_embed_runtime::{DeviceType, Global, Launch, cuda_global, cuda_kernel};

cuda_embed_runtime::embed!();

// Change a field here or in nbody.cuh, and this stops compiling.
#[derive(Clone, Copy, Debug, DeviceType)]
#[repr(C)]
struct Body {
    position: float3,
    mass: f32,
    velocity: float3,
}

#[derive(Clone, Copy, DeviceType)]
#[repr(C)]
struct Physics {
    gravity: f32,
    softening: f32,
}

#[cuda_global]
static PHYSICS: Global<Physics>;

#[cuda_kernel]
unsafe fn step(n: u32, dt: f32, before: &[Body], after: &mut [Body]);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    const N: usize = 500;
    let (physics, dt) = (Physics { gravity: 0.5, softening: 0.01 }, 0.1);
    let on_a_line = |i: usize| Body {
        position: float3 { x: i as f32, y: 0.0, z: 0.0 },
        mass: 1.0 + (i % 3) as f32,
        velocity: float3 { x: 0.0, y: 1.0, z: 0.0 },
    };
    let bodies: Vec<Body> = (0..N).map(on_a_line).collect();

    let stream = cuda_embed_runtime::context(0)?.default_stream();
    PHYSICS.write(&stream, &physics)?;
    let (before, mut after) = (stream.clone_htod(&bodies)?, stream.alloc_zeros::<Body>(N)?);
    // SAFETY: both buffers hold N bodies.
    unsafe { step(&stream, Launch::for_elements(N), N as u32, dt, &before, &mut after)? };

    for (old, new) in bodies.iter().zip(stream.clone_dtoh(&after)?) {
        let pull = |other: &Body| {
            let d: f32 = other.position.x - old.position.x;
            d * physics.gravity * other.mass / (d * d + physics.softening).powf(1.5)
        };
        let velocity: f32 = bodies.iter().map(pull).sum::<f32>() * dt;
        assert!((new.velocity.x - velocity).abs() < 1e-4 && new.position.y == dt, "{new:?}");
    }
    println!("nbody: all {N} bodies agree with the CPU");
    Ok(())
}
