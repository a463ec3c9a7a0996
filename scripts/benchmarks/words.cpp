// A C++ program whose time is spread over many inlined lines: it counts and sorts made-up words.
#include <algorithm>
#include <cstdio>
#include <map>
#include <random>
#include <regex>
#include <string>
#include <unordered_map>
#include <vector>

int main() {
    std::mt19937 random{1};  // NOLINT(cert-msc51-cpp): the same words every time
    std::vector<std::string> words(500'000);
    for (std::string& word : words) {
        for (auto length = 2 + random() % 6; length > 0; --length)
            word += static_cast<char>('a' + random() % 12);
    }

    const std::regex pattern{"[a-f]+(g|h)[a-l]*"};
    std::unordered_map<std::string, int> matching;
    std::map<std::string, int> all;
    for (const std::string& word : words) {
        if (std::regex_match(word, pattern)) ++matching[word];
        ++all[word];
    }
    std::sort(words.begin(), words.end());
    std::printf("%zu of %zu words match; the first is %s\n", matching.size(), all.size(),
                words.front().c_str());
}
