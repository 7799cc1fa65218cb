/* The HTML page's parts, as C strings. local.mk makes the bundles. */
    .macro asset name, file
    .global \name
\name:
    .incbin "libop/render/page/\file"
    .byte 0
    .endm

    .section .rodata
    asset page_markup, page.html
    asset page_style, page.css
    asset page_loader, loader.js
    asset page_profile_script, profile_page.bundle
    asset page_diff_script, diff_page.bundle
    .section .note.GNU-stack, "", %progbits
