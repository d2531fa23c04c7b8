# Limits what a shared target exports to the patterns in cmake/<list>.map. Hidden visibility is not
# enough, as the standard library's templates override it.
function(softwarp_export_only target list)
  if(NOT APPLE)
    set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${list}.map)
    target_link_options(${target} PRIVATE "LINKER:--version-script=${script}")
    set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
  endif()
endfunction()
