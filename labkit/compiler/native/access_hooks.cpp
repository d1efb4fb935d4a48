// Kernels are compiled with -fsanitize=thread, which calls a hook before each memory access.
// These hooks stand in for the sanitizer's own, so that the device sees raw `__gm__` accesses.
#include <stddef.h>
#include <stdint.h>

namespace labkit {
void BeforeAccess(const void* pointer, size_t size, bool writing, void* caller);
}

#define BEFORE(pointer, size, writing) \
    labkit::BeforeAccess(pointer, size, writing, __builtin_return_address(0))

#define ACCESS_HOOKS(size)                                                \
    void __tsan_read##size(void* at) { BEFORE(at, size, false); }         \
    void __tsan_write##size(void* at) { BEFORE(at, size, true); }         \
    void __tsan_unaligned_read##size(void* at) { BEFORE(at, size, false); } \
    void __tsan_unaligned_write##size(void* at) { BEFORE(at, size, true); }

// The standard library's headers use these. The worker runs kernels on one thread.
#define ATOMIC_HOOKS(bits, T)                                                           \
    T __tsan_atomic##bits##_load(const T* at, int) { return *at; }                      \
    void __tsan_atomic##bits##_store(T* at, T value, int) { *at = value; }              \
    T __tsan_atomic##bits##_fetch_add(T* at, T value, int) { return (*at += value) - value; } \
    T __tsan_atomic##bits##_fetch_sub(T* at, T value, int) { return (*at -= value) + value; }

#define QUOTED(text) #text
#define SYMBOL(prefix, name) QUOTED(prefix) #name

#define MOVE_HOOK(name)                                                                       \
    void* Hook_##name(void* to, const void* from, size_t size) asm(SYMBOL(__USER_LABEL_PREFIX__, name)); \
    void* Hook_##name(void* to, const void* from, size_t size)                                \
    {                                                                                         \
        BEFORE(from, size, false);                                                            \
        BEFORE(to, size, true);                                                               \
        for (size_t i = 0; i < size; i++) {                                                   \
            size_t at = to < from ? i : size - 1 - i;                                         \
            static_cast<volatile char*>(to)[at] = static_cast<const char*>(from)[at];         \
        }                                                                                     \
        return to;                                                                            \
    }

#define FILL_HOOK(name)                                                                       \
    void* Hook_##name(void* to, int byte, size_t size) asm(SYMBOL(__USER_LABEL_PREFIX__, name)); \
    void* Hook_##name(void* to, int byte, size_t size)                                        \
    {                                                                                         \
        BEFORE(to, size, true);                                                               \
        for (size_t i = 0; i < size; i++) static_cast<volatile char*>(to)[i] = byte;          \
        return to;                                                                            \
    }

extern "C" {

ACCESS_HOOKS(1)
ACCESS_HOOKS(2)
ACCESS_HOOKS(4)
ACCESS_HOOKS(8)
ACCESS_HOOKS(16)
ATOMIC_HOOKS(8, uint8_t)
ATOMIC_HOOKS(32, uint32_t)
ATOMIC_HOOKS(64, uint64_t)

void __tsan_read_range(void* at, size_t size) { BEFORE(at, size, false); }
void __tsan_write_range(void* at, size_t size) { BEFORE(at, size, true); }

// Compilers copy a struct, or a half, by calling these, so the C library's will not do.
MOVE_HOOK(memcpy)
MOVE_HOOK(memmove)
MOVE_HOOK(__tsan_memcpy)
MOVE_HOOK(__tsan_memmove)
FILL_HOOK(memset)
FILL_HOOK(__tsan_memset)

void __tsan_init() {}
void __tsan_func_entry(void*) {}
void __tsan_func_exit() {}
void __tsan_vptr_read(void**) {}
void __tsan_vptr_update(void**, void*) {}
void __tsan_atomic_thread_fence(int) {}
void __tsan_atomic_signal_fence(int) {}

}  // extern "C"
