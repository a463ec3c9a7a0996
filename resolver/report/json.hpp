// JSON output. The library is slow to compile: include this only where a document is built.
#pragma once

#include <nlohmann/json.hpp>

#include <optional>
#include <span>
#include <string>

#include "wrappers/message/problem.hpp"

namespace mpiprof {

using Json = nlohmann::ordered_json;

/// What is unknown is null.
template <class Value>
Json or_null(const std::optional<Value>& known) {
    return known ? Json(*known) : Json();
}

inline Json or_null(const std::string& text) {
    return text.empty() ? Json() : Json(text);
}

inline Json unless_zero(std::int64_t number) {
    return number != 0 ? Json(number) : Json();
}

/// One string for each warning, with its cause and remedy on further lines.
inline Json warnings_json(std::span<const Problem> warnings) {
    Json list = Json::array();
    for (const Problem& warning : warnings) {
        std::string text = warning.what;
        if (!warning.cause.empty()) text += '\n' + warning.cause;
        if (!warning.remedy.empty()) text += '\n' + warning.remedy;
        list.push_back(text);
    }
    return list;
}

/// Plain ASCII, so that no name can steer a terminal. Bytes that are not UTF-8 become U+FFFD.
inline std::string format_json(const Json& document, int indent = 2) {
    return document.dump(indent, ' ', true, Json::error_handler_t::replace) + (indent < 0 ? "" : "\n");
}

}  // namespace mpiprof
