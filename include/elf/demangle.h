/* From the linker's names to the programmer's. */
#pragma once

enum { DEMANGLE_MAX_BYTES = 16384 };

/* A new string: `raw_name` demangled as C++ or Rust, without parameter types, hashes, and the
 * suffixes of compilers' clones. A name that would grow past the limit stays mangled. */
char *demangle(const char *raw_name);

/* A new string: what demangle() leaves off a C++ function, such as "(int) const". Otherwise "". */
char *demangle_parameters(const char *raw_name);
