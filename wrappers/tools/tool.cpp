#include "wrappers/tools/tool.hpp"
