//! Streams, events and graphs, whose handles are the driver's own.

use std::ffi::c_void;

use cuda_embed_sim_driver::graph::*;
use cuda_embed_sim_driver::state::Handle;
use cuda_embed_sim_driver::stream::*;

forwards! {
    cudaStreamCreate(stream: *mut Handle) => cuStreamCreate(stream, 0);
    cudaStreamCreateWithFlags(stream: *mut Handle, flags: u32) => cuStreamCreate(stream, flags);
    cudaStreamCreateWithPriority(stream: *mut Handle, flags: u32, priority: i32) => cuStreamCreateWithPriority(stream, flags, priority);
    cudaStreamDestroy(stream: Handle) => cuStreamDestroy_v2(stream);
    [ptsz] cudaStreamGetFlags(stream: Handle, flags: *mut u32) => cuStreamGetFlags(stream, flags);
    [ptsz] cudaStreamGetPriority(stream: Handle, priority: *mut i32) => cuStreamGetPriority(stream, priority);
    [ptsz] cudaStreamSynchronize(stream: Handle) => cuStreamSynchronize(stream);
    [ptsz] cudaStreamQuery(stream: Handle) => cuStreamQuery(stream);
    [ptsz] cudaStreamWaitEvent(stream: Handle, event: Handle, flags: u32) => cuStreamWaitEvent(stream, event, flags);
    [ptsz] cudaLaunchHostFunc(stream: Handle, function: Option<unsafe extern "C" fn(*mut c_void)>, data: usize)
        => cuLaunchHostFunc(stream, function, data);

    cudaEventCreate(event: *mut Handle) => cuEventCreate(event, 0);
    cudaEventCreateWithFlags(event: *mut Handle, flags: u32) => cuEventCreate(event, flags);
    cudaEventDestroy(event: Handle) => cuEventDestroy_v2(event);
    [ptsz] cudaEventRecord(event: Handle, stream: Handle) => cuEventRecord(event, stream);
    [ptsz] cudaEventRecordWithFlags(event: Handle, stream: Handle, flags: u32) => cuEventRecordWithFlags(event, stream, flags);
    cudaEventSynchronize(event: Handle) => cuEventSynchronize(event);
    cudaEventQuery(event: Handle) => cuEventQuery(event);
    cudaEventElapsedTime(milliseconds: *mut f32, start: Handle, end: Handle) => cuEventElapsedTime(milliseconds, start, end);

    [ptsz] cudaStreamIsCapturing(stream: Handle, status: *mut u32) => cuStreamIsCapturing(stream, status);
    [ptsz] cudaStreamBeginCapture(stream: Handle, mode: u32) => cuStreamBeginCapture_v2(stream, mode);
    [ptsz] cudaStreamEndCapture(stream: Handle, graph: *mut Handle) => cuStreamEndCapture(stream, graph);
    cudaGraphInstantiate(executable: *mut Handle, graph: Handle, flags: u64) => cuGraphInstantiateWithFlags(executable, graph, flags);
    cudaGraphInstantiateWithFlags(executable: *mut Handle, graph: Handle, flags: u64) => cuGraphInstantiateWithFlags(executable, graph, flags);
    [ptsz] cudaGraphUpload(executable: Handle, stream: Handle) => cuGraphUpload(executable, stream);
    [ptsz] cudaGraphLaunch(executable: Handle, stream: Handle) => cuGraphLaunch(executable, stream);
    cudaGraphDestroy(graph: Handle) => cuGraphDestroy(graph);
    cudaGraphExecDestroy(executable: Handle) => cuGraphExecDestroy(executable);
}
