// Makes the bundled libcurl trust the certificates that this machine trusts. libcurl itself looks in one
// place, which is fixed when it is built. build-debuginfod wraps the client's call with this.
#include <curl/curl.h>
#include <stdlib.h>
#include <unistd.h>

static const char* trusted_certificates(void) {
    const char* const files[] = {
        getenv("SSL_CERT_FILE"),
        "/etc/ssl/certs/ca-certificates.crt",  // Debian, Ubuntu
        "/etc/pki/tls/certs/ca-bundle.crt",    // RHEL
        "/etc/ssl/ca-bundle.pem",              // SLES
    };
    for (size_t i = 0; i < sizeof files / sizeof *files; ++i) {
        if (files[i] != NULL && access(files[i], R_OK) == 0) return files[i];
    }
    return NULL;
}

CURL* __real_curl_easy_init(void);

__attribute__((visibility("hidden"))) CURL* __wrap_curl_easy_init(void) {
    CURL* const curl = __real_curl_easy_init();
    if (curl != NULL) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, trusted_certificates());
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    return curl;
}
