MEMORY {
  flash (rx) : ORIGIN = 0x00000000, LENGTH = 4M
  ram (rw) : ORIGIN = 0x21000000, LENGTH = 16M
}

/* QEMU loads .data where it runs, and its memory starts as zeros. */
SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > flash
  .ARM.exidx : { *(.ARM.exidx*) } > flash
  .init_array : { KEEP(*(.init_array*)) } > flash
  .data : { *(.data*) } > ram
  .bss : { *(.bss*) *(COMMON) } > ram
}

ASSERT(SIZEOF(.init_array) == 0, "the library must work before any constructor has run")
stack_top = ORIGIN(ram) + LENGTH(ram);
ENTRY(reset)
