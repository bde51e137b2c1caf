// The benchmark's saxpy and matmul in OpenCL, at the same sizes. It prints each one's milliseconds.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <time.h>

#define LEN (1 << 20)

static const char* SOURCE =
    "kernel void saxpy(int n, global const float* x, global float* y) {"
    "    int i = get_global_id(0);"
    "    if (i < n) y[i] += 2 * x[i];"
    "}"
    "kernel void matmul(int n, global const float* a, global float* c) {"
    "    local float a_tile[16][16], b_tile[16][16];"
    "    int x = get_local_id(0), y = get_local_id(1), row = get_global_id(1), column = get_global_id(0);"
    "    float sum = 0;"
    "    for (int start = 0; start < n; start += 16) {"
    "        a_tile[y][x] = a[row * n + start + x];"
    "        b_tile[y][x] = a[(start + y) * n + column];"
    "        barrier(CLK_LOCAL_MEM_FENCE);"
    "        for (int k = 0; k < 16; k++) sum += a_tile[y][k] * b_tile[k][x];"
    "        barrier(CLK_LOCAL_MEM_FENCE);"
    "    }"
    "    c[row * n + column] = sum;"
    "}";

static float values[LEN];

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, 0) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, 0)) return 1;
    cl_context context = clCreateContext(0, 1, &device, 0, 0, 0);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, 0);
    cl_program program = clCreateProgramWithSource(context, 1, &SOURCE, 0, 0);
    if (clBuildProgram(program, 1, &device, "", 0, 0)) return 1;
    for (int i = 0; i < LEN; i++) values[i] = i * 7 % 13 / 4.0f;
    cl_mem x = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof values, values, 0);
    cl_mem y = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof values, values, 0);
    struct { const char* name; int n, dimensions; size_t all[2], block[2]; } runs[] = {
        {"saxpy", LEN, 1, {LEN}, {256}},
        {"matmul", 256, 2, {256, 256}, {16, 16}},
    };
    for (int i = 0; i < 2; i++) {
        cl_kernel kernel = clCreateKernel(program, runs[i].name, 0);
        clSetKernelArg(kernel, 0, sizeof(int), &runs[i].n);
        clSetKernelArg(kernel, 1, sizeof x, &x);
        clSetKernelArg(kernel, 2, sizeof y, &y);
        clock_t started = clock();
        if (clEnqueueNDRangeKernel(queue, kernel, runs[i].dimensions, 0, runs[i].all, runs[i].block, 0, 0, 0) || clFinish(queue)) return 1;
        printf("%s %f\n", runs[i].name, (clock() - started) * 1e3 / CLOCKS_PER_SEC);
    }
}
