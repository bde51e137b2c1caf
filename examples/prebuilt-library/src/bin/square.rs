//! A user of the library.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let stream = cuda_embed_runtime::context(0)?.default_stream();
    let mut values = stream.clone_htod(&[1.0f32, -2.0, 3.0])?;
    prebuilt_library::square(&mut values)?;
    assert_eq!(stream.clone_dtoh(&values)?, [1.0, 4.0, 9.0]);
    println!("prebuilt-library: the squares are right");
    Ok(())
}
