void in_both(float x) {}
