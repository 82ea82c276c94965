package ingest

import (
	"context"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"isotach/fault"
)

var (
	// companion matches the files that come with data in a folder or an archive, and are never data.
	companion = regexp.MustCompile(`(?i)^((read_?me|licen[cs]e|copying|citation|changelog|manifest|checksums|md5sums|sha\d+sums)(\.(txt|md|rst|html?|pdf|cff))?|thumbs\.db|desktop\.ini)$`)
	// documentEndings are skipped only inside archives, since the user did not pick an archive's members.
	documentEndings = []string{".md", ".rst", ".pdf", ".html", ".htm", ".xml", ".json", ".yaml", ".yml", ".log", ".doc", ".docx", ".png", ".jpg", ".jpeg"}
)

// cleanName gives a member's name one spelling, within its archive.
func cleanName(name string) string {
	return path.Clean("/" + strings.ReplaceAll(strings.ToValidUTF8(name, "?"), `\`, "/"))[1:]
}

func isLitter(name string) bool {
	ending := strings.ToLower(path.Ext(name))
	isHidden := func(part string) bool { return strings.HasPrefix(part, ".") || part == "__MACOSX" }
	return slices.ContainsFunc(strings.Split(name, "/"), isHidden) || companion.MatchString(path.Base(name)) ||
		slices.Contains(sidecars, ending) || slices.Contains(documentEndings, ending)
}

// readArchive reads each member as if it had been unpacked beside the archive.
func (d *dispatcher) readArchive(ctx context.Context, in *reader) {
	hasData := false
	for m, err := range in.archive.members {
		if err != nil {
			d.fail(ctx, in, explainUnpacking(in.archive.method, err))
			return
		}
		hasData = d.readMember(ctx, in, m) || hasData
		if ctx.Err() != nil {
			return
		}
		if err := in.allowance.check(); err != nil {
			d.fail(ctx, in, err)
			return
		}
	}
	if !hasData {
		d.fail(ctx, in, fault.Invalid.Errorf("it is a %s archive with no data in it: any members are hidden files, documents, indexes or links", in.archive.method))
	}
}

// readMember returns once the member's bytes have been read, and reports whether it is data.
func (d *dispatcher) readMember(ctx context.Context, from *reader, m member) (isData bool) {
	name := cleanName(m.name)
	o := &opened{
		input: input{path: from.path}, member: append(slices.Clip(from.member), fault.Excerpt(name, 300)),
		file: from.file, isPacked: true, published: from.published, allowance: from.allowance, layers: from.layers,
	}
	o.file.Path, o.file.Name = "", filepath.Join(filepath.Dir(from.file.Name), name)
	if isData = m.open != nil && !isLitter(name); isData {
		o.err = d.openMember(ctx, o, from.archive.method, m)
		// Plain text may be a table, a MICAPS file or only a note.
		isData = !o.isOfNoFormat || !strings.EqualFold(path.Ext(name), ".txt")
	}
	in := &reader{opened: o}
	if !isData {
		d.start(ctx, in, "", d.before, func(emit func(*result)) { emit(&result{skipped: o.name()}) })
		return false
	}
	d.read(ctx, in)
	return true
}

func (d *dispatcher) openMember(ctx context.Context, o *opened, method string, m member) error {
	content, err := o.unpacking(ctx, method, m.open)
	if err != nil {
		return err
	}
	return d.prepare(ctx, o, content)
}
