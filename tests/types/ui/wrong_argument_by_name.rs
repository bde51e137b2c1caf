fn call(text: String) {
    args![text];
//        ^^^^ `String` cannot be a kernel's argument
}
