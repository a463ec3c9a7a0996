// Any bytes as letters, digits, '-' and '_', which no launcher, shell or terminal changes.
#pragma once

#include <string>
#include <string_view>

namespace mpiprof {

/// base64url, without padding.
std::string to_base64(std::string_view bytes);

/// Empty where `text` is no base64.
std::string from_base64(std::string_view text);

}  // namespace mpiprof
