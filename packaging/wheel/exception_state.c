/* A stand-in for libstdc++.so.6 at link time. It is neither shipped nor run.
 *
 * The module has a private copy of the C++ runtime, but nanobind's backend uses the shared one, and each catches what
 * the other throws. A runtime counts each thread's exceptions in flight, so two separate counts would both go wrong,
 * and PyTorch reads the shared one. With this library the linker leaves the two functions that find a thread's counts
 * to the shared runtime. The Itanium C++ ABI fixes both, and every libstdc++.so.6 has them. */

void* __cxa_get_globals(void) { return 0; }
void* __cxa_get_globals_fast(void) { return 0; }
