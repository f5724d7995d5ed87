# The compiler of environment.yml, and the oldest C library that the package runs on.
c_compiler_version: ["15"]
cxx_compiler_version: ["15"]
c_stdlib: [sysroot]
c_stdlib_version: ["2.28"]
