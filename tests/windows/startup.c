/* What Visual Studio's msvcrt.lib gives a Rust program, besides the imports of the C runtime.
   It is compiled three times, so that a program and a DLL each take only their own entry point. */
void run_initializers(void);

#if defined(PROGRAM)

int _initialize_narrow_environment(void);
void exit(int);
int main(int, char **);

/* Rust asks Windows for the arguments itself. */
void mainCRTStartup(void) {
    _initialize_narrow_environment();
    run_initializers();
    exit(main(0, 0));
}

#elif defined(DLL)

int _DllMainCRTStartup(void *module, unsigned reason, void *reserved) {
    enum { PROCESS_ATTACH = 1 };
    if (reason == PROCESS_ATTACH) run_initializers();
    return 1;
}

#else

typedef void (*Initializer)(void);
#define IN(name) __attribute__((section(name), used))

/* The linker sorts the parts of a section by what follows the `$`. */
IN(".CRT$XCA") static const Initializer first_initializer = 0;
IN(".CRT$XCZ") static const Initializer last_initializer = 0;
IN(".CRT$XLA") static const Initializer first_thread_callback = 0;
IN(".CRT$XLZ") static const Initializer last_thread_callback = 0;
IN(".tls") char _tls_start;
IN(".tls$ZZZ") char _tls_end;

unsigned _tls_index = 0;
const struct {
    const void *start, *end, *index, *callbacks;
    unsigned zero_fill, characteristics;
} _tls_used = {&_tls_start, &_tls_end, &_tls_index, &first_thread_callback + 1, 0, 0};

__asm__(".section .drectve\n.ascii \" /defaultlib:math\"\n.text");

int _fltused = 0;
/* A panic's type descriptor points here, and nothing reads through it. */
const void *const type_info_table[1] __asm__("\"??_7type_info@@6B@\"") = {0};

void run_initializers(void) {
    for (const Initializer *volatile at = &first_initializer; at != &last_initializer; at++) {
        if (*at) (*at)();
    }
}

/* Touches each page of a new stack frame of RAX bytes, and changes no register. */
__asm__(".text\n.globl __chkstk\n"
        "__chkstk: push %rax; push %rcx; lea 24(%rsp), %rcx\n"
        "1: test %rax, %rax; jle 2f\n"
        "sub $4096, %rcx; sub $4096, %rax; test %rax, (%rcx); jmp 1b\n"
        "2: pop %rcx; pop %rax; ret\n");

#endif
