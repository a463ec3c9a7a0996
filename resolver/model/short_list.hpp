// A list that mostly has one item, and then allocates nothing.
#pragma once

#include <initializer_list>
#include <span>
#include <variant>
#include <vector>

namespace mpiprof {

template <class Item>
class ShortList {
public:
    ShortList() = default;
    ShortList(std::initializer_list<Item> items) {
        for (const Item& item : items) push_back(item);
    }

    void push_back(const Item& item) {
        if (empty()) {
            items_ = item;
            return;
        }
        if (const Item* const only = std::get_if<Item>(&items_)) items_ = std::vector{*only};
        std::get<std::vector<Item>>(items_).push_back(item);
    }

    std::size_t size() const { return view(*this).size(); }
    bool empty() const { return size() == 0; }

    Item* begin() { return view(*this).data(); }
    Item* end() { return begin() + size(); }
    const Item* begin() const { return view(*this).data(); }
    const Item* end() const { return begin() + size(); }

    Item& front() { return *begin(); }
    const Item& front() const { return *begin(); }
    const Item& back() const { return end()[-1]; }
    const Item& operator[](std::size_t index) const { return begin()[index]; }

private:
    static auto view(auto& self) {
        auto* const many = std::get_if<std::vector<Item>>(&self.items_);
        return many != nullptr ? std::span{*many} : std::span{std::get_if<Item>(&self.items_), 1};
    }

    std::variant<std::vector<Item>, Item> items_;
};

}  // namespace mpiprof
