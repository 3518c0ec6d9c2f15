package kind

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"devstack/internal/kind/nodes"
	"devstack/internal/kube"
	"devstack/internal/profile"
	"devstack/internal/record"
	"devstack/internal/state"
)

// In the control-plane node, where it can be read while that is stopped.
const backupPath = "/devstack/backup.json.gz"

// Whoever can write to the node can make it of any size.
const maxBackupBytes = 1 << 30

const backupNoteFile = "backup.json"

// backup is the copy of a stack's files in its cluster.
type backup struct {
	// Home is a digest of the one that the files are in.
	Home   string                     `json:"home"`
	Record record.Document            `json:"record"`
	Files  map[string]json.RawMessage `json:"files"`
}

// backupNote says what the node has, so that it is written only when it changes.
type backupNote struct {
	Digest string   `json:"digest"`
	Files  []string `json:"files"`
}

func (c *kindCluster) BackUp(ctx context.Context, _ []kube.Ref) error {
	p := c.p
	recoverable, err := c.rec.Recoverable()
	if err != nil {
		return err
	}
	b, note := backup{profile.PathDigest(string(p.files.Home)), recoverable, map[string]json.RawMessage{}}, backupNote{}
	for _, file := range record.RecoverableFiles {
		if content, err := os.ReadFile(p.files.Dir.Path(file)); err == nil && json.Valid(content) {
			b.Files[file], note.Files = content, append(note.Files, file)
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	content, err := state.Encode(b)
	if err != nil {
		return err
	}
	note.Digest = fmt.Sprintf("%x", sha256.Sum256(content))
	if last, _ := state.Load[backupNote](p.files.Dir, backupNoteFile); last != nil && last.Digest == note.Digest {
		return nil
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err = packer.Write(content)
	if err := errors.Join(err, packer.Close()); err != nil {
		return err
	}
	if err := p.driver.WriteFile(ctx, c.found, backupPath, packed.Bytes()); err != nil {
		return err
	}
	return state.Save(p.files.Dir, backupNoteFile, note)
}

// readBackup returns nil if the cluster has none that is whole, and this home's.
func (p Provider) readBackup(ctx context.Context, found nodes.Cluster) (*backup, error) {
	if found.StackID == "" || !found.Has(nodes.NodeNames(p.files.Name, 0)[0]) {
		return nil, nil
	}
	packed, err := p.driver.ReadFile(ctx, found, backupPath)
	if err != nil {
		return nil, fmt.Errorf("reading the cluster's copy of the stack's files: %w", err)
	}
	var content []byte
	if unpacker, err := gzip.NewReader(bytes.NewReader(packed)); err == nil {
		content, _ = io.ReadAll(io.LimitReader(unpacker, maxBackupBytes)) // a part does not decode
	}
	b, err := state.Decode[backup](backupPath, content)
	if errors.Is(err, state.ErrDamaged) || err == nil && (b.Home != profile.PathDigest(string(p.files.Home)) || b.Record.ID != found.StackID) {
		return nil, nil
	}
	if err == nil {
		b.Record, err = b.Record.Recoverable()
		b.Record.Cluster.Engine = p.engine.Program()
	}
	return b, err
}

// recordIsLost is false for one that cannot be read, which may well be whole.
func (p Provider) recordIsLost() bool {
	rec, err := p.files.Load()
	return rec == nil && err == nil || errors.Is(err, state.ErrDamaged)
}

// lostFiles lists those that are damaged, and those that are missing and should be there.
func (p Provider) lostFiles() (files []string) {
	var expected []string
	if note, _ := state.Load[backupNote](p.files.Dir, backupNoteFile); note != nil {
		expected = note.Files
	}
	if p.recordIsLost() {
		expected, files = record.RecoverableFiles, []string{record.File}
	}
	for _, file := range record.RecoverableFiles {
		content, err := state.Load[json.RawMessage](p.files.Dir, file)
		if content == nil && err == nil && slices.Contains(expected, file) || errors.Is(err, state.ErrDamaged) {
			files = append(files, file)
		}
	}
	return files
}

// CanRecover reports whether the record is lost and the cluster is there. Without an engine, the command that follows
// says better what is wrong.
func (p Provider) CanRecover(ctx context.Context) bool {
	if !p.recordIsLost() {
		return false
	}
	found, _ := p.driver.Find(ctx, p.files.Name)
	return found.StackID != ""
}

// Recover puts back from the cluster those of the stack's files that are lost. It returns the record if that was one.
func (p Provider) Recover(ctx context.Context) (*record.Record, error) {
	files := p.lostFiles()
	if len(files) == 0 {
		return nil, nil
	}
	// What follows will meet the same engine, and knows whether the rest of the request is valid.
	found, _ := p.driver.Find(ctx, p.files.Name)
	b, err := p.readBackup(ctx, found)
	if b == nil || err != nil {
		return nil, err
	}
	if rec, _ := p.files.Load(); rec != nil && rec.ID != b.Record.ID {
		return nil, nil
	}
	for _, file := range files {
		if content, there := b.Files[file]; there && file != record.File {
			if err := p.files.Dir.Write(file, content); err != nil {
				return nil, err
			}
			p.report.Debugf("rebuilt %s", file)
		}
	}
	if !slices.Contains(files, record.File) {
		return nil, nil
	}
	rec := p.files.NewDraft(b.Record)
	if err := errors.Join(p.noteEngine(ctx, rec), rec.Commit()); err != nil {
		return nil, err
	}
	p.report.Notef("The files of stack %s were lost or damaged, and have been rebuilt from its cluster", p.files.Name)
	if rec.Given.Recovered {
		p.report.Notef("The profile's paths and exec checks are not kept in the cluster; an up with --profile brings them back")
	}
	if found.ControlPlaneRuns() { // otherwise the up that resumes it does this
		_, err = p.repairKubeconfig(ctx, found)
	}
	return rec, err
}
