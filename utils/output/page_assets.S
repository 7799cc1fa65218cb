/* The HTML page's parts, as C strings. */
    .macro asset name, file
    .global \name
\name:
    .incbin "\file"
    .byte 0
    .endm

    .section .rodata
    asset page_markup, "utils/output/page/page.html"
    asset page_style, "utils/output/page/page.css"
    asset page_script, "utils/output/page/page.js"
    .section .note.GNU-stack, "", %progbits
