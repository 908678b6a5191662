// Package archive keeps a record of each object that a TTL rule deletes, in a directory or a bucket.
//
// A record is one JSON file, at DAY/NAMESPACE/TIME_KIND_NAME_RANDOM.json. The contents of a Namespace are
// records too, in a folder that has the name of the Namespace's file.
package archive

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"
	"sync"
	"time"

	"filippo.io/age"
	"filippo.io/age/armor"
	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/tidemark/tidemark/internal/kube"
)

const (
	// formatVersion is raised when a reader of the last one would misread a record.
	formatVersion = 1
	// maxRecordBytes is many times what etcd stores of an object.
	maxRecordBytes = 64 << 20
	// usualRecordBytes is the size above which records are read one at a time.
	usualRecordBytes = 1 << 20
)

type Cause struct {
	Rule     string    `json:"rule"`
	Reason   string    `json:"reason"`
	Deadline time.Time `json:"deadline"`
	// With is the owner whose deletion took a claim.
	With types.UID `json:"with,omitempty"`
}

// Header is the part of a record that is never encrypted.
type Header struct {
	// Time is when the object was read, just before its DELETE.
	Time time.Time `json:"time"`
	Cause
	Cluster         string    `json:"cluster,omitempty"`
	APIVersion      string    `json:"apiVersion"`
	Kind            string    `json:"kind"`
	Resource        string    `json:"resource"`
	Namespace       string    `json:"namespace,omitempty"`
	Name            string    `json:"name"`
	UID             types.UID `json:"uid"`
	ResourceVersion string    `json:"resourceVersion"`
	// Contents counts the records in a Namespace's folder.
	Contents int `json:"contents,omitempty"`
	// Redacted marks a Secret that was stored without its data.
	Redacted bool `json:"redacted,omitempty"`
}

// GroupKind is the object's kind, whichever version it was read in.
func (h *Header) GroupKind() schema.GroupKind {
	return schema.FromAPIVersionAndKind(h.APIVersion, h.Kind).GroupKind()
}

func (h *Header) IsNamespace() bool { return h.GroupKind() == schema.GroupKind{Kind: "Namespace"} }

func (h *Header) isSecret() bool { return h.GroupKind() == schema.GroupKind{Kind: "Secret"} }

// Subject names the object, as in "Job etl/nightly".
func (h *Header) Subject() string {
	return h.Kind + " " + strings.TrimPrefix(h.Namespace+"/"+h.Name, "/")
}

// record is the stored format.
type record struct {
	Version int `json:"tidemarkArchive"`
	Header
	// SHA256 is of Encrypted, or else of Object without white space.
	SHA256    string         `json:"sha256"`
	Object    jsontext.Value `json:"object,omitempty"`
	Encrypted string         `json:"encrypted,omitempty"`
}

// encode makes the file of an object. It leaves a Secret's data out if the header says so.
func encode(h Header, body []byte, recipients []age.Recipient) (_ []byte, err error) {
	if h.Redacted {
		body, err = redact(body)
	}
	r := record{Version: formatVersion, Header: h}
	if err == nil && recipients != nil {
		body, err = encrypt(body, recipients)
		r.Encrypted = string(body)
	}
	if err != nil {
		return nil, err
	}
	r.SHA256 = checksum(body)
	file, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return nil, err
	}
	if recipients == nil {
		// The object stays on one line: indented, it would grow with the square of its depth.
		file = fmt.Appendf(bytes.TrimSuffix(file, []byte("\n}")), ",\n  \"object\": %s\n}", body)
	}
	if file = append(file, '\n'); len(file) >= maxRecordBytes {
		return nil, errTooLarge
	}
	if !json.Valid(file) {
		return nil, errors.New("it is nested too deeply for its record to be read again; delete it yourself")
	}
	return file, nil
}

// redact returns a Secret without its data. Many tools keep a copy in an annotation, each in a
// form of its own, so only our own annotations stay.
func redact(secret []byte) ([]byte, error) {
	var redacted unstructured.Unstructured
	if err := utiljson.Unmarshal(secret, &redacted.Object); err != nil {
		return nil, err
	}
	delete(redacted.Object, "data")
	delete(redacted.Object, "stringData")
	annotations := redacted.GetAnnotations()
	maps.DeleteFunc(annotations, func(key, _ string) bool { return !strings.HasPrefix(key, "tidemark.dev/") })
	redacted.SetAnnotations(annotations)
	return json.Marshal(redacted.Object)
}

func encrypt(plain []byte, recipients []age.Recipient) ([]byte, error) {
	var text bytes.Buffer
	armored := armor.NewWriter(&text)
	encrypting, err := age.Encrypt(armored, recipients...)
	if err != nil {
		return nil, err
	}
	_, err = encrypting.Write(plain)
	err = errors.Join(err, encrypting.Close(), armored.Close())
	return text.Bytes(), err
}

func checksum(body []byte) string { return fmt.Sprintf("%x", sha256.Sum256(body)) }

var (
	errForeign  = errors.New("it is not a record of Tidemark's")
	errTooLarge = fmt.Errorf("it is larger than a record may be (%d MiB)", maxRecordBytes>>20)
	// ErrNoIdentity and ErrWrongIdentity mean that a record is whole, and cannot be decrypted.
	ErrNoIdentity    = errors.New("it is encrypted; give --identity with the file of a private key for archive.recipients")
	ErrWrongIdentity = errors.New("it is encrypted to other keys; give the --identity of one that archive.recipients had at the time")
)

// largeRecord is held while one is in memory, so that readers in parallel need the room of one.
var largeRecord sync.Mutex

func decode(file io.Reader) (*record, error) {
	data, err := io.ReadAll(io.LimitReader(file, usualRecordBytes))
	if len(data) == usualRecordBytes {
		largeRecord.Lock()
		defer largeRecord.Unlock()
		data, err = io.ReadAll(io.LimitReader(io.MultiReader(bytes.NewReader(data), file), maxRecordBytes))
	}
	if err != nil || len(data) == maxRecordBytes {
		return nil, cmp.Or(err, errTooLarge)
	}
	r := &record{}
	switch err := kube.Unmarshal(data, r); {
	case r.Version > formatVersion:
		return nil, fmt.Errorf("it has version %d of the format; read it with a newer Tidemark", r.Version)
	case err != nil:
		return nil, fmt.Errorf("it is damaged or cut short: %w", err)
	case r.Version != formatVersion || r.UID == "" || r.Kind == "" || r.Resource == "" || r.Name == "":
		return nil, errForeign
	}
	body := []byte(r.Encrypted)
	if r.Encrypted == "" && r.Object.Compact() == nil { // An object that is absent fails the checksum.
		body = r.Object
	}
	if checksum(body) != r.SHA256 {
		return nil, errors.New("it is damaged: the object does not match its checksum")
	}
	return r, nil
}

func (r *record) object(identities []age.Identity) (*unstructured.Unstructured, error) {
	body := []byte(r.Object)
	if r.Encrypted != "" {
		if identities == nil {
			return nil, ErrNoIdentity
		}
		plain, err := age.Decrypt(armor.NewReader(strings.NewReader(r.Encrypted)), identities...)
		if _, wrong := errors.AsType[*age.NoIdentityMatchError](err); wrong {
			return nil, ErrWrongIdentity
		}
		if err == nil {
			body, err = io.ReadAll(plain)
		}
		if err != nil {
			return nil, fmt.Errorf("it is damaged: %w", err)
		}
	}
	o := &unstructured.Unstructured{}
	if err := utiljson.Unmarshal(body, &o.Object); err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	// People choose by the header, so nothing else may be created in its name.
	sameKind := o.GetAPIVersion() == r.APIVersion && o.GetKind() == r.Kind
	if !sameKind || o.GetNamespace() != r.Namespace || o.GetName() != r.Name || o.GetUID() != r.UID {
		return nil, errors.New("it is damaged: it holds another object than it names")
	}
	return o, nil
}
