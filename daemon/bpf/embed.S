/* The compiled watcher, as data in kprofd. */
    .section .rodata
    .balign 8
    .global watch_object, watch_object_end
watch_object:
    .incbin "daemon/bpf/watch.bpf.o"
watch_object_end:
    .section .note.GNU-stack, "", %progbits
