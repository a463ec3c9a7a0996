// The functions that compilers call on their own, and that the auditor has no libc to take from.
#include <cstddef>

extern "C" {

void* memmove(void* target, const void* source, std::size_t size) {
    auto* const to = static_cast<char*>(target);
    const auto* const from = static_cast<const char*>(source);
    if (to < from) {
        for (std::size_t i = 0; i < size; ++i) to[i] = from[i];
    } else {
        for (std::size_t i = size; i > 0; --i) to[i - 1] = from[i - 1];
    }
    return target;
}

void* memcpy(void* target, const void* source, std::size_t size) {
    return memmove(target, source, size);
}

void* memset(void* target, int byte, std::size_t size) {
    for (std::size_t i = 0; i < size; ++i) static_cast<char*>(target)[i] = static_cast<char>(byte);
    return target;
}

int memcmp(const void* one, const void* other, std::size_t size) {
    for (std::size_t i = 0; i < size; ++i) {
        const int difference =
            static_cast<const unsigned char*>(one)[i] - static_cast<const unsigned char*>(other)[i];
        if (difference != 0) return difference;
    }
    return 0;
}

int bcmp(const void* one, const void* other, std::size_t size) {
    return memcmp(one, other, size);
}

const void* memchr(const void* bytes, int byte, std::size_t size) {
    for (const auto* at = static_cast<const char*>(bytes); size > 0; ++at, --size) {
        if (*at == static_cast<char>(byte)) return at;
    }
    return nullptr;
}

std::size_t strlen(const char* text) {
    std::size_t length = 0;
    while (text[length] != '\0') ++length;
    return length;
}

}  // extern "C"
