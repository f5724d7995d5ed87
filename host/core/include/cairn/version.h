// For code that uses what a later version adds, where it is there.
#pragma once

#define CAIRN_VERSION_MAJOR 1
#define CAIRN_VERSION_MINOR 6
#define CAIRN_VERSION_PATCH 0
