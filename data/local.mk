# What makes it a system tool: the manual, the service and completion.
dist_doc_DATA = README.md NEWS CONTRIBUTING.md data/kprof.conf
manualdir = $(docdir)/doc
dist_manual_DATA = doc/architecture.md doc/boards.md doc/builtin.md \
	doc/building.md doc/calls.md doc/comparing.md doc/events.md \
	doc/exporting.md doc/flame-graph.png doc/format.md doc/glossary.md doc/interrupts.md doc/requests.md \
	doc/kernels.md doc/measures.md \
	doc/migrating.md doc/names.md doc/page.md doc/performance.md doc/recording.md doc/reports.md \
	doc/safety.md doc/stalls.md doc/symptoms.md doc/top.md doc/tutorial.md
EXTRA_DIST += doc/command.h2m data/kprof.service.in data/kprof.sysusers data/completion.bash debian \
	quickstart .clang-format .clang-tidy tests/.shellcheckrc libop/render/page/.eslintrc.json

if MANPAGES
man1_MANS = $(bin_PROGRAMS:%$(EXEEXT)=doc/%.1)
man5_MANS = doc/kprof-format.5
CLEANFILES += $(man1_MANS) $(man5_MANS)

doc/%.1: %$(EXEEXT) doc/command.h2m
	$(AM_V_GEN)$(MKDIR_P) doc && $(HELP2MAN) --no-info --include=$(srcdir)/doc/command.h2m \
		--name="$$(./$< --help | sed -n '2s/\..*//p')" --output=$@ ./$<

doc/kprof-format.5: doc/format.md
	$(AM_V_GEN)$(MKDIR_P) doc && sed '1s/.*/## NAME\n\nkprof-format - the files of a kprof session directory/; s/^##/#/' $< | \
		$(LOWDOWN) -s -Tman --out-no-smarty -M title=KPROF-FORMAT -M section=5 -M source="$(PACKAGE_STRING)" -o $@
endif

unitdir = $(prefix)/lib/systemd/system
nodist_unit_DATA = data/kprof.service
CLEANFILES += data/kprof.service
data/kprof.service: data/kprof.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) data && sed 's|@bindir[@]|$(bindir)|' $< >$@

sysusersdir = $(prefix)/lib/sysusers.d
completionsdir = $(datadir)/bash-completion/completions

install-data-local:
	$(MKDIR_P) "$(DESTDIR)$(sysusersdir)" "$(DESTDIR)$(completionsdir)"
	$(INSTALL_DATA) $(srcdir)/data/kprof.sysusers "$(DESTDIR)$(sysusersdir)/kprof.conf"
	$(INSTALL_DATA) $(srcdir)/data/completion.bash "$(DESTDIR)$(completionsdir)/kprofd"
	for command in $(filter kp_%,$(bin_PROGRAMS)); do ln -sf kprofd "$(DESTDIR)$(completionsdir)/$$command"; done

uninstall-local:
	rm -f "$(DESTDIR)$(sysusersdir)/kprof.conf"
	for command in $(bin_PROGRAMS); do rm -f "$(DESTDIR)$(completionsdir)/$$command"; done
