#pragma once

struct Inner {
    short id;
    double weight;
};

struct Params {
    bool on;
    Inner inner;
    float matrix[2][2];
};
