//! zstd frames: through `ruzstd`, which needs no C compiler, or with the feature `libzstd` through
//! the reference library, which is several times as fast.

#[cfg(feature = "libzstd")]
pub(crate) use reference::Zstd;
#[cfg(not(feature = "libzstd"))]
pub(crate) use rust::Zstd;

#[cfg(feature = "libzstd")]
mod reference {
    use zstd_safe::{DCtx, InBuffer, OutBuffer, ResetDirective};

    #[derive(Default)]
    pub(crate) struct Zstd(Option<DCtx<'static>>);

    impl Zstd {
        /// Fills the empty `out`, and never grows it.
        pub fn decompress(&mut self, frame: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
            let written = self.0.get_or_insert_default().decompress(out, frame);
            written.map(drop).map_err(|code| zstd_safe::get_error_name(code).to_owned())
        }

        /// Gives `wants_more` one piece after another, until it has enough or the frame fails.
        pub fn stream(&mut self, frame: &[u8], mut wants_more: impl FnMut(&[u8]) -> bool) {
            let context = self.0.get_or_insert_default();
            let mut input = InBuffer::around(frame);
            let mut piece = [0; 16 << 10];
            let mut goes_on = context.reset(ResetDirective::SessionOnly).is_ok();
            while goes_on {
                let mut output = OutBuffer::around(&mut piece[..]);
                let is_sound = context.decompress_stream(&mut output, &mut input).is_ok();
                goes_on = is_sound && output.pos() > 0 && wants_more(output.as_slice());
            }
        }
    }
}

#[cfg(not(feature = "libzstd"))]
mod rust {
    use ruzstd::decoding::FrameDecoder;

    #[derive(Default)]
    pub(crate) struct Zstd(FrameDecoder);

    impl Zstd {
        /// Fills the empty `out`, and never grows it.
        pub fn decompress(&mut self, frame: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
            // The decoder keeps a window of output, which a frame may declare as large as it likes.
            self.0.set_max_window_size((out.capacity() as u64 * 2).max(8 << 20));
            self.0.decode_all_to_vec(frame, out).map_err(|error| error.to_string())
        }

        /// Gives nothing, since this decoder holds back a whole window of its output.
        pub fn stream(&mut self, _: &[u8], _: impl FnMut(&[u8]) -> bool) {}
    }
}
