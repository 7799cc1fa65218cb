#include "action/http.h"

#include <curl/curl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/unicode.h"

#define FIRST_DELAY (500 * KP_MILLISECOND)
#define LONGEST_DELAY (30 * KP_SECOND)
enum {
    QUOTED_REPLY = 300
};

struct kp_http {
    CURL *curl;
    struct curl_slist *headers;
    uint64_t retries;
    const struct kp_notes *notes;
    struct kp_buf reply;
    char problem[CURL_ERROR_SIZE];
};

static size_t take_reply(char *bytes, size_t size, size_t count, void *context)
{
    struct kp_buf *reply = context;

    kp_buf_append(reply, bytes, KP_MIN(size * count, QUOTED_REPLY - reply->size));
    return size * count;
}

static struct kp_error *add_header(struct kp_http *http, const char *name, const char *value)
{
    KP_AUTO_FREE char *line = kp_format("%s%s", name, value), *printable = kp_printable(line);

    if (!kp_equal(line, printable))
        return kp_error_usage(
            "the value for '%s' has a line break or a control character; remove it", name);
    http->headers = kp_allocated(curl_slist_append(http->headers, line));
    return NULL;
}

static struct kp_error *read_secret(const char *path, char **secret)
{
    KP_AUTO_BUF struct kp_buf text = {0};

    KP_TRY(kp_error_advise(kp_file_read(path, 1 << 16, &text),
                           "name a file that holds the credentials"));
    bool is_text = kp_buf_to_utf8(&text);
    *secret = kp_strdup(kp_trim(kp_buf_text(&text)));
    if (!is_text || !**secret || strpbrk(*secret, "\r\n"))
        return kp_error_new("%s should hold one line of text; put the credentials alone in it",
                            path);
    return NULL;
}

static struct kp_error *authenticate(struct kp_http *http, const struct kp_http_options *options)
{
    KP_AUTO_FREE char *secret = NULL;

    if (options->token_file && options->basic_auth_file)
        return kp_error_usage("give --token-file or --basic-auth-file, not both");
    if (options->token_file) {
        KP_TRY(read_secret(options->token_file, &secret));
        size_t scheme = strncasecmp(secret, "Bearer ", 7) == 0 ? 7 : 0;

        return add_header(http, "Authorization: Bearer ", secret + scheme);
    }
    if (!options->basic_auth_file)
        return NULL;
    KP_TRY(read_secret(options->basic_auth_file, &secret));
    if (!strchr(secret, ':'))
        return kp_error_new("%s should hold USER:PASSWORD; add the missing part",
                            options->basic_auth_file);
    curl_easy_setopt(http->curl, CURLOPT_USERPWD, secret);
    return NULL;
}

struct kp_error *kp_http_create(const char *url, const struct kp_http_options *options,
                                const struct kp_notes *notes, struct kp_http **result)
{
    KP_AUTO(kp_http) http = KP_NEW(struct kp_http);

    *http = (struct kp_http){
        .curl = kp_allocated(curl_easy_init()), .retries = options->retries, .notes = notes};
    if (strncasecmp(url, "http://", 7) != 0 && strncasecmp(url, "https://", 8) != 0)
        return kp_error_usage("--url must start with http:// or https://");
    KP_TRY(add_header(http, "Content-Type: ", "application/json"));
    KP_TRY(add_header(http, "Expect:", ""));
    if (options->tenant)
        KP_TRY(add_header(http, "X-Scope-OrgID: ", options->tenant));
    KP_TRY(authenticate(http, options));
    if (options->ca_file)
        curl_easy_setopt(http->curl, CURLOPT_CAINFO, options->ca_file);
    curl_easy_setopt(http->curl, CURLOPT_URL, url);
    curl_easy_setopt(http->curl, CURLOPT_HTTPHEADER, http->headers);
    curl_easy_setopt(http->curl, CURLOPT_USERAGENT, "kprof/" PACKAGE_VERSION);
    curl_easy_setopt(http->curl, CURLOPT_CONNECTTIMEOUT, 10L);
    curl_easy_setopt(http->curl, CURLOPT_TIMEOUT, 60L);
    curl_easy_setopt(http->curl, CURLOPT_ERRORBUFFER, http->problem);
    curl_easy_setopt(http->curl, CURLOPT_WRITEFUNCTION, take_reply);
    curl_easy_setopt(http->curl, CURLOPT_WRITEDATA, &http->reply);
    *result = KP_TAKE(http);
    return NULL;
}

void kp_http_destroy(struct kp_http *http)
{
    if (!http)
        return;
    curl_easy_cleanup(http->curl);
    curl_slist_free_all(http->headers);
    kp_buf_release(&http->reply);
    free(http);
}

static struct kp_error *transport_error(const struct kp_http *http, CURLcode code)
{
    struct kp_error *error = kp_error_new("cannot reach the server: %s", http->problem);

    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
        return kp_error_advise(error, "name its certificate authority with --ca-file");
    if (code != CURLE_URL_MALFORMAT)
        error->code = EAGAIN;
    return kp_error_advise(error, "check --url");
}

static struct kp_error *status_error(struct kp_http *http, long status)
{
    struct kp_error *error =
        kp_error_new("the server answered %ld: %s", status, kp_trim(kp_buf_text(&http->reply)));

    if (status == 401 || status == 403)
        return kp_error_advise(error, "check the credentials and --tenant");
    if (status == 408 || status == 429 || status >= 500)
        error->code = EAGAIN;
    else if (status == 400 || status == 413 || status == 422)
        error->code = KP_HTTP_REFUSED;
    return kp_error_advise(error, "check --url and the server's log");
}

static struct kp_error *post_once(struct kp_http *http)
{
    long status = 0;

    http->reply.size = 0;
    CURLcode code = curl_easy_perform(http->curl);

    if (code != CURLE_OK)
        return transport_error(http, code);
    curl_easy_getinfo(http->curl, CURLINFO_RESPONSE_CODE, &status);
    if (status / 100 != 2)
        return status_error(http, status);
    return NULL;
}

struct kp_error *kp_http_post_json(struct kp_http *http, const char *body)
{
    curl_easy_setopt(http->curl, CURLOPT_POSTFIELDS, body);
    for (uint64_t tries = 0, delay = FIRST_DELAY;;
         tries++, delay = KP_MIN(2 * delay, LONGEST_DELAY)) {
        struct kp_error *error = post_once(http);
        if (!error || error->code != EAGAIN || tries == http->retries)
            return error;
        kp_note_error(http->notes, kp_error_advise(error, "trying again in %s",
                                                   kp_duration_text((double)delay).text));
        nanosleep(&(struct timespec){.tv_sec = (time_t)(delay / KP_SECOND),
                                     .tv_nsec = (long)(delay % KP_SECOND)},
                  NULL);
    }
}
