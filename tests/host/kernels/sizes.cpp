unsigned blocks_for(unsigned n) { return (n + 255) / 256; }
