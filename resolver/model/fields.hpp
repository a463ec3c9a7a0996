// Visits the fields of a plain struct without a list of them, so that none can be forgotten.
// Boost.PFR does the same, but needs a newer Boost than Debian 12 has.
#pragma once

#include <concepts>
#include <cstddef>
#include <tuple>
#include <type_traits>

namespace mpiprof {

template <class Type>
concept NumberLike = std::integral<Type> || std::is_enum_v<Type>;

struct AnyField {
    template <class Type>
    operator Type() const;
};

/// The most initializers that the struct takes.
template <class Struct, class... Fields>
consteval std::size_t field_count() {
    if constexpr (requires { Struct{Fields{}..., AnyField{}}; }) {
        return field_count<Struct, Fields..., AnyField>();
    } else {
        return sizeof...(Fields);
    }
}

/// References to the fields, in their order. A structured binding compiles only if it names them all.
template <class Struct>
auto fields_of(Struct& whole) {
    constexpr std::size_t count = field_count<std::remove_const_t<Struct>>();
    static_assert(count >= 1 && count <= 20, "this is not a plain struct, or it needs another line below");
#define MPIPROF_BIND(number, ...)     \
    if constexpr (count == number) {  \
        auto& [__VA_ARGS__] = whole;  \
        return std::tie(__VA_ARGS__); \
    }
    MPIPROF_BIND(1, a)
    MPIPROF_BIND(2, a, b)
    MPIPROF_BIND(3, a, b, c)
    MPIPROF_BIND(4, a, b, c, d)
    MPIPROF_BIND(5, a, b, c, d, e)
    MPIPROF_BIND(6, a, b, c, d, e, f)
    MPIPROF_BIND(7, a, b, c, d, e, f, g)
    MPIPROF_BIND(8, a, b, c, d, e, f, g, h)
    MPIPROF_BIND(9, a, b, c, d, e, f, g, h, i)
    MPIPROF_BIND(10, a, b, c, d, e, f, g, h, i, j)
    MPIPROF_BIND(11, a, b, c, d, e, f, g, h, i, j, k)
    MPIPROF_BIND(12, a, b, c, d, e, f, g, h, i, j, k, l)
    MPIPROF_BIND(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
    MPIPROF_BIND(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
    MPIPROF_BIND(15, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
    MPIPROF_BIND(16, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
    MPIPROF_BIND(17, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q)
    MPIPROF_BIND(18, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r)
    MPIPROF_BIND(19, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s)
    MPIPROF_BIND(20, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t)
#undef MPIPROF_BIND
}

template <class Struct>
void for_each_field(Struct& whole, const auto& visit) {
    std::apply([&](auto&... field) { (visit(field), ...); }, fields_of(whole));
}

}  // namespace mpiprof
