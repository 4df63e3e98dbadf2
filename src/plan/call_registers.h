/* The registers that tell which call a probe hit belongs to, as asm/perf_regs.h numbers them. */
#pragma once

#include <stdint.h>

#if defined(__x86_64__)
#define CALL_REGISTER_STACK (UINT64_C(1) << 7)
#define CALL_REGISTER_GOROUTINE (UINT64_C(1) << 22) /* r14 */
#define CALL_REGISTER_LINK UINT64_C(0)              /* the return address is on the stack */
#elif defined(__i386__)
#define CALL_REGISTER_STACK (UINT64_C(1) << 7)
#define CALL_REGISTER_GOROUTINE UINT64_C(0)
#define CALL_REGISTER_LINK UINT64_C(0)
#elif defined(__aarch64__)
#define CALL_REGISTER_STACK (UINT64_C(1) << 31)
#define CALL_REGISTER_GOROUTINE (UINT64_C(1) << 28)
#define CALL_REGISTER_LINK (UINT64_C(1) << 30)
#else
#define CALL_REGISTER_STACK UINT64_C(0)
#define CALL_REGISTER_GOROUTINE UINT64_C(0)
#define CALL_REGISTER_LINK UINT64_C(0)
#endif

#define CALL_REGISTERS (CALL_REGISTER_STACK | CALL_REGISTER_GOROUTINE | CALL_REGISTER_LINK)
