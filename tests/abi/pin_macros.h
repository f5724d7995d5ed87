/* Has the compiler check the numbers of an ABI. */
#pragma once

#include <assert.h>
#include <stddef.h>

#define NUMBER(name, value) static_assert((name) == (value), #name)
#define FIXED(type, bytes) static_assert(sizeof(type) == (bytes), #type)
#define SIZE_OF(type, field) sizeof(((type*)0)->field)
#define FIELD(type, field, offset, bytes) \
  static_assert(offsetof(type, field) == (offset) && SIZE_OF(type, field) == (bytes), #type "." #field)
/* It has no padding at its end, where a new field could hide without changing `size`. */
#define GROWING(type, bytes, last) \
  static_assert(sizeof(type) == (bytes) && offsetof(type, last) + SIZE_OF(type, last) == (bytes), #type)

#ifdef __cplusplus
#include <string_view>
#define TEXT(name, value) static_assert(std::string_view(name) == (value))
#else
#define TEXT(name, value) static_assert(sizeof(name) == sizeof(value), #name)
#endif
