/* The numbers of abi.h that the assembly code needs too. abi.h checks them against its structs. */
#pragma once

/* The regions of the window, as offsets from the runtime's first byte and in the shared file. */
#define STACKS_AT 0x10000
#define CONTROL_AT 0x11000000
#define CODE_AT 0x12000000
#define STATES_AT 0x18000000
#define AREAS_AT 0x20000000
#define WINDOW_SIZE 0x70000000

#define TABLES_AT (CONTROL_AT + 0x1000)
#define TABLE_SLOTS 0x10000

/* The fields of struct thread_area. */
#define AREA_REGISTER(number) (8 * (number))
#define AREA_IP 128
#define AREA_FLAGS 136
#define AREA_MASK 144
#define AREA_GATE_MASK 152
#define AREA_RESUME 160
#define AREA_SELF 168
#define AREA_THREAD 176
#define AREA_REASON 184
#define AREA_CURSOR 188

/* Why a thread enters the runtime. A lower number is the index of a state map entry. */
#define ENTERS_ON_UNTRACED_MISS 0x7ffffff0
#define ENTERS_ON_TRACED_MISS 0x7ffffff1
#define ENTERS_AFTER_SYSCALL 0x7ffffff2
#define ENTERS_AFTER_SIGRETURN 0x7ffffff3

#define RED_ZONE 128
#define IMAGE_HEADER_SIZE 128
