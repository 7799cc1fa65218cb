REPORT_LIBS += -lyajl
libreport_a_SOURCES += \
	libop/render/annotation.c libop/render/annotation.h \
	libop/render/callgrind.c libop/render/callgrind.h \
	libop/render/calls.c libop/render/calls.h \
	libop/render/checks_text.c libop/render/checks_text.h \
	libop/render/chrome_trace.c libop/render/chrome_trace.h \
	libop/render/comparison.c libop/render/comparison.h \
	libop/render/csv.c libop/render/csv.h \
	libop/render/folded.c libop/render/folded.h \
	libop/render/html.c libop/render/html.h \
	libop/render/html_stalls.c libop/render/html_stalls.h \
	libop/render/json.c libop/render/json.h \
	libop/render/layout.c libop/render/layout.h \
	libop/render/markdown.c libop/render/markdown.h \
	libop/render/output.c libop/render/output.h \
	libop/render/page_assets.S \
	libop/render/packing.c libop/render/packing.h \
	libop/render/pprof.c libop/render/pprof.h \
	libop/render/quickfix.c libop/render/quickfix.h \
	libop/render/report.c libop/render/report.h \
	libop/render/stalls.c libop/render/stalls.h \
	libop/render/summary.c libop/render/summary.h \
	libop/render/text.c libop/render/text.h \
	libop/render/top_screen.c libop/render/top_screen.h \
	libop/render/top_text.c libop/render/top_text.h

PAGE_FILES = \
	libop/render/page/address.js \
	libop/render/page/axis.js \
	libop/render/page/code.js \
	libop/render/page/command.js \
	libop/render/page/dataset.js \
	libop/render/page/detail.js \
	libop/render/page/diff_page.js \
	libop/render/page/dom.js \
	libop/render/page/filters.js \
	libop/render/page/flame.js \
	libop/render/page/flame_tree.js \
	libop/render/page/format.js \
	libop/render/page/functions.js \
	libop/render/page/lanes.js \
	libop/render/page/lines.js \
	libop/render/page/loader.js \
	libop/render/page/page.css \
	libop/render/page/page.html \
	libop/render/page/panes.js \
	libop/render/page/profile_page.js \
	libop/render/page/selection.js \
	libop/render/page/shell.js \
	libop/render/page/slow_calls.js \
	libop/render/page/stalls.js \
	libop/render/page/summary.js \
	libop/render/page/sums.js \
	libop/render/page/table.js \
	libop/render/page/timeline.js \
	libop/render/page/types.js
EXTRA_DIST += $(PAGE_FILES)

# A page is one file, so each gets one script, with all that it imports.
PAGE_BUNDLES = libop/render/page/diff_page.bundle libop/render/page/profile_page.bundle
CLEANFILES += $(PAGE_BUNDLES)
libop/render/page_assets.$(OBJEXT): $(PAGE_FILES) $(PAGE_BUNDLES)
# The checksum is for ccache, which in its depend mode does not see what .incbin reads.
AM_CCASFLAGS += -DPAGE_CHECKSUM=`cat $(srcdir)/libop/render/page/*.* | cksum | tr -d ' '`
$(PAGE_BUNDLES): $(PAGE_FILES)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && (cd $(srcdir)/libop/render/page && \
		$(ESBUILD) --bundle --format=esm --target=es2020 --log-level=warning $(@F:.bundle=.js)) >$@.new && \
		mv $@.new $@
