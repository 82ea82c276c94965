package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"

	"github.com/google/renameio/v2"

	"isotach/access"
	"isotach/fault"
)

func init() { register("token", "Make, list and withdraw a gateway's tokens.", &tokenCommand{}) }

type tokenCommand struct {
	Add tokenAdd    `cmd:"" help:"Make a token, and print it. It cannot be shown again."`
	Ls  tokenList   `cmd:"" help:"List the tokens' names and rights."`
	Rm  tokenRemove `cmd:"" help:"Withdraw a token."`
}

func (*tokenCommand) Help() string {
	return `A gateway that was started with the same --tokens takes up a change within a second.

Examples:

  isotach token add forecasters --tokens tokens.yaml --read '*'
  isotach token add lab --tokens tokens.yaml --read gfs,ens --write 'lab_*' --export
  isotach token rm lab --tokens tokens.yaml`
}

type tokenFile struct {
	Tokens string `required:"" placeholder:"FILE" help:"The file of tokens."`
}

func (f tokenFile) read() ([]access.Token, error) {
	text, err := os.ReadFile(f.Tokens)
	if err != nil {
		return nil, fault.Invalid.Errorf("--tokens: %w", err)
	}
	tokens, err := access.ParseTokens(text)
	if err != nil {
		return nil, fault.Invalid.Errorf("%s: %w", f.Tokens, err)
	}
	return tokens, nil
}

// edit replaces the file at once, and under a lock: a lost edit could bring a withdrawn token back.
func (f tokenFile) edit(change func([]access.Token) ([]access.Token, error)) error {
	if target, err := filepath.EvalSymlinks(f.Tokens); err == nil {
		f.Tokens = target
	}
	folder, err := os.Open(filepath.Dir(f.Tokens))
	if err != nil {
		return fault.Invalid.Errorf("--tokens: %w", err)
	}
	defer folder.Close()
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	tokens, err := f.read()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if tokens, err = change(tokens); err != nil {
		return err
	}
	text, err := access.FormatTokens(tokens)
	if err != nil {
		return err
	}
	// It holds no secret, and the gateway may run as another user.
	return renameio.WriteFile(f.Tokens, text, 0o644, renameio.WithTempDir(folder.Name()))
}

type tokenAdd struct {
	Name string `arg:"" help:"Whose it is. Logs show this name."`
	tokenFile
	Read   []string `env:"-" placeholder:"DATASET" help:"The datasets that it may read: names, or patterns such as '*' and 'lab_*'."`
	Write  []string `env:"-" placeholder:"DATASET" help:"The datasets that it may also create, change and remove."`
	Export bool     `env:"-" help:"Let it export what it may read to the gateway's --export-to destinations."`
}

func (c *tokenAdd) Run() error {
	secret, entry := access.NewToken(c.Name, access.Rights{Read: c.Read, Write: c.Write, Export: c.Export})
	err := c.edit(func(tokens []access.Token) ([]access.Token, error) { return append(tokens, entry), nil })
	if err == nil {
		_, err = fmt.Println(secret)
	}
	return err
}

type tokenList struct{ tokenFile }

func (c *tokenList) Run() error {
	tokens, err := c.read()
	if err != nil {
		return err
	}
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "name\tread\twrite\texport")
	for _, t := range tokens {
		fmt.Fprintf(out, "%s\t%s\t%s\t%t\n", t.Name, strings.Join(t.Read, ","), strings.Join(t.Write, ","), t.Export)
	}
	return out.Flush()
}

type tokenRemove struct {
	Name string `arg:"" help:"The token's name."`
	tokenFile
}

func (c *tokenRemove) Run() error {
	return c.edit(func(tokens []access.Token) ([]access.Token, error) {
		var names []string
		for i, t := range tokens {
			if t.Name == c.Name {
				return slices.Delete(tokens, i, i+1), nil
			}
			names = append(names, t.Name)
		}
		// The name is not repeated, as it may be the token itself.
		return nil, fault.NotFound.Errorf("%s has no token of that name; it has %s", c.Tokens, fault.Alternatives(c.Name, names))
	})
}
