# soft_pt's runtime runs inside the traced program, without a C library and without touching vector
# registers. So the caller's flags do not apply to it. auxcap holds the image as an array.
RUNTIME = src/capture/soft/runtime
RUNTIME_FLAGS = -O2 -fPIE -ffreestanding -fvisibility=hidden -mgeneral-regs-only -mno-red-zone \
	-fno-stack-protector -fcf-protection=none -fno-asynchronous-unwind-tables -U_FORTIFY_SOURCE \
	-nostdlib -static -Wl,--build-id=none -T $(RUNTIME)/runtime.ld

SOURCES := $(filter-out $(RUNTIME)/%,$(SOURCES))
RUNTIME_OBJECT = $(O)/runtime_image.o

$(O)/runtime.bin: $(wildcard $(RUNTIME)/*)
	@echo "  CC    $(RUNTIME)"
	@mkdir -p $(@D)
	$(Q)$(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(filter -Werror,$(EXTRA_CFLAGS)) \
		$(RUNTIME_FLAGS) -o $@ $(filter %.S %.c,$^)

$(RUNTIME_OBJECT): $(O)/runtime.bin src/capture/soft/runtime_image.S $(O)/flags
	$(Q)$(CC) $(ALL_CFLAGS) -DIMAGE='"$<"' -c -o $@ $(filter %.S,$^)
