// A module with a managed variable is never loaded lazily, so this one has a module to itself.
__managed__ unsigned VISITS;

extern "C" __global__ void count_visits() { atomicAdd(&VISITS, 1); }
