// The page's data is JSON, gzipped and in base64. Unpacking it is asynchronous, so the script that
// reads it lies as plain text until then.

/** @param {string} id */
function elementOf(id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} packed */
function unpack(packed) {
    const text = atob(packed);
    const bytes = new Uint8Array(text.length).map((_, at) => text.charCodeAt(at));
    const gunzip = new (Reflect.get(window, "DecompressionStream"))("gzip");
    const stream = /** @type {ReadableStream} */ (new Response(bytes).body);
    return new Response(stream.pipeThrough(gunzip)).text();
}

unpack(elementOf("data").textContent || "").then((json) => {
    elementOf("data").textContent = json;
    document.body.append(
        Object.assign(document.createElement("script"), {type: "module", text: elementOf("program").textContent}));
});

export {};
