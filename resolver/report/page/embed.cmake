# Joins the page's sources into one string, in page_source.inc.
set(page_folder ${CMAKE_CURRENT_LIST_DIR})
file(GLOB page_files CONFIGURE_DEPENDS ${page_folder}/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})

file(READ ${page_folder}/page.css page_style)
set(page_script "")
foreach(part elements numbers data address choice links table call_tree flame functions cell_map heat messages
             cores series plot timeline blocks findings cards main)
  file(READ ${page_folder}/${part}.js text)
  string(APPEND page_script "${text}")
endforeach()
file(READ ${page_folder}/page.html page)
string(CONFIGURE "${page}" page @ONLY)
file(CONFIGURE OUTPUT page_source.inc CONTENT "R\"page(@page@)page\"\n" @ONLY)
