/* Every kind of branch and RIP-relative operand. It exits with 0 only if each did what it should. */
    .intel_syntax noprefix
    .globl _start
    .text
_start:
    mov ecx, 3
1:  loop 1b
    jrcxz 2f
    ud2
2:  movabs rcx, 0x100000000
    jecxz 3f
    ud2

    /* The flags and the red zone survive logging. */
3:  mov qword ptr [rsp - 16], 77
    stc
    jc 4f
    ud2
4:  lea rax, [rip + 5f]
    jmp rax
5:  jnc fail
    cmp qword ptr [rsp - 16], 77
    jne fail

    lea r9, [rip + functions]
    mov r10d, 1
    call [r9 + r10 * 8]
    call [rip + functions]
    lea rcx, [rip + plain]
    call rcx
    push rcx
    call [rsp]
    call pops_one
    cmp dword ptr [rip + calls], 5
    jne fail

    /* Operands that leave few registers to stand in for RIP. */
    xor eax, eax
    xor edx, edx
    mov ebx, 1
    mov ecx, 2
    lock cmpxchg16b [rip + pair]
    mov esi, 40
    add rsi, [rip + pair + 8]
    mov r14, [rip + pair]
    add rsi, r14
    push [rip + pair]
    pop [rip + pair + 8]
    movdqa xmm9, [rip + pair]
    movq rdi, xmm9
    lea r15d, [rip + pair]
    add rsi, rdi
    cmp rsi, 44
    jne fail

    /* More branches than the log holds, with R11 and RCX live across the traps. */
    mov r11d, 0x1111
    mov ecx, 0x2222
    mov edx, 9000
6:  call plain
    dec edx
    jnz 6b
    add rcx, r11
    cmp rcx, 0x3333
    jne fail

    lea rdi, [rip + scratch]
    mov ecx, 20
    rep stosb
    xor edi, edi
    mov eax, 60
    syscall
fail:
    ud2

plain:
    inc dword ptr [rip + calls]
    rep ret
pops_one:
    inc dword ptr [rip + calls]
    ret 8

    .data
    .balign 16
pair:
    .quad 0, 0
functions:
    .quad plain, plain
calls:
    .long 0
scratch:
    .skip 32
    .section .note.GNU-stack, "", @progbits
