/*
 * The ways between translated code and the runtime's C code. None of them changes the program's
 * flags or writes to its stack. recover.c knows what each label means for an interrupted thread.
 */
#include "src/capture/soft/runtime/offsets.h"

#include <asm/unistd.h>

#define SIG_BLOCK 0
#define SIG_SETMASK 2
#define SAVED(number) %gs:AREA_REGISTER(number)

.macro label name
    .globl \name
    .hidden \name
\name:
.endm

/* RSI and RDX point to the new and the old set. */
.macro change_mask how
    mov $__NR_rt_sigprocmask, %eax
    mov $\how, %edi
    mov $8, %r10d
    syscall
.endm

/* Applies `action` to each register that change_mask and its arguments need, except RCX. */
.macro for_mask_registers action
    \action %rax, 0
    \action %rdx, 2
    \action %rsi, 6
    \action %rdi, 7
    \action %r10, 10
    \action %r11, 11
.endm

.macro for_other_registers action
    \action %rbx, 3
    \action %rbp, 5
    \action %r8, 8
    \action %r9, 9
    \action %r12, 12
    \action %r13, 13
    \action %r14, 14
    \action %r15, 15
    \action %rsp, 4
.endm

.macro save register, number
    mov \register, SAVED(\number)
.endm

.macro restore register, number
    mov SAVED(\number), \register
.endm

.macro load register, number
    mov AREA_REGISTER(\number)(%rdi), \register
.endm

/* Jumps to the chain of comparisons for the target in RAX. RAX and RCX are spilled. */
.macro look_up table, miss
    movzwl %ax, %ecx
    lea runtime_header + \table(%rip), %rax
    mov (%rax, %rcx, 4), %ecx
    jrcxz \miss
    lea CODE_AT - (\table)(%rax, %rcx), %rcx
    mov %gs:AREA_IP, %rax
    jmp *%rcx
.endm

    .section .header, "ax"
label runtime_header
    .long gate_start - runtime_header
    .long gate_enter - runtime_header
    .long gate_log_and_look_up - runtime_header
    .long gate_look_up_untraced - runtime_header
    .long untraced_miss - runtime_header
    .long traced_miss - runtime_header
    .long gate_syscall - runtime_header
    .long runtime_end - runtime_header
    .org IMAGE_HEADER_SIZE

/* An indirect branch in traced code. RAX is the target, and RCX the position of its log word. */
label gate_log_and_look_up
    mov %rax, %gs:4(%rcx)
    lea 12(%rcx), %ecx
    mov %ecx, %gs:AREA_CURSOR
label gate_logged
    movzbl %ch, %ecx
    jrcxz traced_miss
look_up_traced:
    look_up (TABLES_AT + 4 * TABLE_SLOTS), traced_miss
traced_miss:
    restore %rax, 0
    mov $ENTERS_ON_TRACED_MISS, %ecx
    jmp gate_enter

label gate_resume_traced
    mov %gs:AREA_IP, %rax
    jmp look_up_traced

label gate_resume_untraced
    mov %gs:AREA_IP, %rax
label gate_look_up_untraced
    look_up TABLES_AT, untraced_miss
untraced_miss:
    restore %rax, 0
    mov $ENTERS_ON_UNTRACED_MISS, %ecx
    jmp gate_enter

/* The program's system calls run here, so that a waiting thread does not hold the code cache. */
label gate_syscall
    syscall
    mov $ENTERS_AFTER_SYSCALL, %ecx
    jmp gate_enter

label gate_sigreturn
    syscall
label gate_after_sigreturn
    save %rcx, 1
    mov $ENTERS_AFTER_SIGRETURN, %ecx
    jmp gate_enter

/* ECX is the reason for entering, and the program's RCX is spilled. */
label gate_enter
    mov %ecx, %gs:AREA_REASON
    for_mask_registers save
label gate_enter_saved
    mov %gs:AREA_SELF, %rdx
    lea AREA_GATE_MASK(%rdx), %rsi
    lea AREA_MASK(%rdx), %rdx
    change_mask SIG_BLOCK
label gate_enter_end
    for_other_registers save
    mov %gs:AREA_THREAD, %rsp
    pushfq
    popq %gs:AREA_FLAGS
    cld
    mov %rsp, %rdi
    call runtime_main

label gate_exit
    pushq %gs:AREA_FLAGS
    popfq
    for_other_registers restore
    mov %gs:AREA_SELF, %rsi
    lea AREA_MASK(%rsi), %rsi
    mov $0, %edx
    change_mask SIG_SETMASK
label gate_exit_unblocked
    for_mask_registers restore
    restore %rcx, 1
    jmp *%gs:AREA_RESUME

/* The kernel calls this in place of each of the program's signal handlers. */
label gate_signal
    lea signals_wrapped(%rip), %rsi
    lea -8(%rsp), %rdx
    change_mask SIG_BLOCK
label gate_signal_blocked
    mov %rsp, %rbx
    mov -8(%rsp), %rbp
    sub $8, %rsp
    mov %rbx, %rdi
    call signals_postpone
    test %al, %al
    mov %rbx, %rdi
    jnz gate_return_from_signal
    mov %gs:AREA_THREAD, %rsp
    mov %rsp, %rdi
    mov %rbx, %rsi
    mov %rbp, %rdx
    call signals_deliver

label gate_return_from_signal
    lea 8(%rdi), %rsp
    mov $__NR_rt_sigreturn, %eax
    syscall

/* auxcap sends each thread here, with RDI pointing to its struct thread. */
label gate_start
    mov %rdi, %rsp
    cld
    call tasks_start

label gate_clone
    push %rbx
    push %rbp
    mov %rsi, %rbx
    mov %rsp, %rbp
    mov %rdi, %rcx
    mov AREA_REGISTER(0)(%rcx), %rax
    mov AREA_REGISTER(7)(%rcx), %rdi
    mov AREA_REGISTER(6)(%rcx), %rsi
    mov AREA_REGISTER(2)(%rcx), %rdx
    mov AREA_REGISTER(10)(%rcx), %r10
    mov AREA_REGISTER(8)(%rcx), %r8
    syscall
    test %rax, %rax
    jz 1f
    pop %rbp
    pop %rbx
    ret
1:  xor %esi, %esi
    cmp %rsp, %rbp
    cmovne %rsp, %rsi
    mov %rbx, %rsp
    mov %rbx, %rdi
    call tasks_start_child

label gate_end_thread
    movb $0, (%rdi)
    mov %rsi, %rdi
    mov $__NR_exit, %eax
    syscall

/* Without the GS base, the last values have to wait on the program's stack, below its red zone. */
label gate_go_native
    mov AREA_REGISTER(4)(%rdi), %rsp
    lea -RED_ZONE(%rsp), %rsp
    pushq AREA_IP(%rdi)
    .irp number, 0, 1, 2, 6, 7, 10, 11
    pushq AREA_REGISTER(\number)(%rdi)
    .endr
    pushq AREA_FLAGS(%rdi)
    mov %rsp, %rax
    for_other_registers load
    mov %rax, %rsp
    lea AREA_MASK(%rdi), %rsi
    xor %edx, %edx
    change_mask SIG_SETMASK
    popfq
    .irp register, r11, r10, rdi, rsi, rdx, rcx, rax
    pop %\register
    .endr
    ret $RED_ZONE

/* The compiler may call these two. */
label memcpy
    mov %rdi, %rax
    mov %rdx, %rcx
    rep movsb
    ret

label memset
    mov %rdi, %r8
    mov %esi, %eax
    mov %rdx, %rcx
    rep stosb
    mov %r8, %rax
    ret

    .section .note.GNU-stack, "", @progbits
