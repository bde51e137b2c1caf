void in_both(float x) {}

struct __attribute__((scalar_storage_order("big-endian"))) Wire { unsigned length; };
unsigned wire_length(struct Wire* wire) { return wire->length; }
