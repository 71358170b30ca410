package objects

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// requestAttempts rides out a blip, and leaves an outage to the caller.
const requestAttempts = 3

// bucket keeps objects in an S3-compatible bucket, with one request for each
// write, read or deletion.
type bucket struct {
	client       *minio.Core
	name, prefix string
}

func newBucket(a *bucketAddress) (*bucket, error) {
	client, err := minio.NewCore(a.host, &minio.Options{
		Creds:        a.login(),
		Secure:       a.secure,
		Region:       a.region,
		BucketLookup: a.lookup,
		MaxRetries:   requestAttempts,
	})
	if err != nil {
		return nil, fault.Invalidf("%s; check the endpoint", err.Error())
	}
	return &bucket{client, a.name, a.prefix}, nil
}

// login asks the instance's metadata service only on request: away from a cloud,
// that means a long wait, or trusting whoever answers at its address.
func (a *bucketAddress) login() *credentials.Credentials {
	switch {
	case a.iam:
		return credentials.NewIAM("")
	case a.key != "":
		return credentials.NewStaticV4(a.key, a.secret, "")
	default:
		return credentials.NewChainCredentials([]credentials.Provider{
			&credentials.EnvAWS{}, &credentials.EnvMinio{}, &credentials.FileAWSCredentials{},
		})
	}
}

// Put sends two checksums: every server knows Content-MD5, and the signature
// covers the SHA-256. It never uploads in parts, which a crash would leave
// behind, unlisted and billed.
func (b *bucket) Put(ctx context.Context, name string, data []byte) error {
	md5Sum, shaSum := md5.Sum(data), sha256.Sum256(data)
	_, err := b.client.PutObject(ctx, b.name, b.prefix+name, bytes.NewReader(data), int64(len(data)),
		base64.StdEncoding.EncodeToString(md5Sum[:]), hex.EncodeToString(shaSum[:]),
		// This turns off only the chunked signature, which not every server reads.
		minio.PutObjectOptions{DisableContentSha256: true})
	return explainS3(err)
}

func (b *bucket) ReadRange(ctx context.Context, name string, offset int64, size int) ([]byte, error) {
	if size > 0 {
		return b.fetch(ctx, name, offset, size)
	}
	// HTTP has no empty range, and the reply to a HEAD does not tell a missing
	// object from a missing bucket, so fetch one byte.
	_, err := b.fetch(ctx, name, max(offset-1, 0), 1)
	if err == nil || offset == 0 && errors.Is(err, io.ErrUnexpectedEOF) {
		return []byte{}, nil
	}
	return nil, err
}

func (b *bucket) fetch(ctx context.Context, name string, offset int64, size int) ([]byte, error) {
	var options minio.GetObjectOptions
	options.Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+int64(size)-1))
	body, info, header, err := b.client.GetObject(ctx, b.name, b.prefix+name, options)
	switch {
	case noSuchKey(err):
		return nil, fs.ErrNotExist
	case minio.ToErrorResponse(err).StatusCode == http.StatusRequestedRangeNotSatisfiable:
		return nil, io.ErrUnexpectedEOF
	case err != nil:
		return nil, explainS3(err)
	}
	defer body.Close()

	if 0 <= info.Size && info.Size < int64(size) {
		return nil, io.ErrUnexpectedEOF
	}
	if offset > 0 && !strings.HasPrefix(header.Get("Content-Range"), fmt.Sprintf("bytes %d-", offset)) {
		return nil, fault.Invalidf("the server did not send the range asked for; make any proxy before it pass the Range header on")
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(body, data); err != nil {
		return nil, explainS3(err)
	}
	return data, nil
}

func (b *bucket) Delete(ctx context.Context, name string) error {
	err := b.client.RemoveObject(ctx, b.name, b.prefix+name, minio.RemoveObjectOptions{})
	if noSuchKey(err) {
		return nil
	}
	return explainS3(err)
}

func (b *bucket) List(ctx context.Context, prefix string, visit func(name string, size int64) error) error {
	options := minio.ListObjectsOptions{Prefix: b.prefix + prefix, Recursive: true, FetchOwner: new(false)}
	for object := range b.client.ListObjectsIter(ctx, b.name, options) {
		if object.Err != nil {
			return explainS3(object.Err)
		}
		if err := visit(strings.TrimPrefix(object.Key, b.prefix), object.Size); err != nil {
			return err
		}
	}
	return nil
}

// noSuchKey believes only an S3 error document. The client gives the same code
// to any bare 404, such as a proxy's.
func noSuchKey(err error) bool {
	reply := minio.ToErrorResponse(err)
	return reply.Code == minio.NoSuchKey && isS3Document(reply)
}

func isS3Document(reply minio.ErrorResponse) bool { return reply.XMLName.Local == "Error" }

// explainS3 gives a failure its kind and its cure. It keeps only the cause's
// text, since a broken connection can match io.ErrUnexpectedEOF.
func explainS3(err error) error {
	var (
		reply     minio.ErrorResponse
		untrusted *tls.CertificateVerificationError
	)
	switch {
	case err == nil:
		return nil
	case errors.As(err, &reply):
		return explainReply(reply)
	case errors.As(err, &untrusted):
		return fault.Invalidf("%s; name the server's authority in SSL_CERT_FILE", err.Error())
	case errors.Is(err, http.ErrSchemeMismatch):
		return fault.Invalidf("the server does not speak TLS; write the endpoint with http://")
	default:
		return fault.TryAgainf("%s; check that the server is running at that endpoint", err.Error())
	}
}

// explainReply leaves out the server's own words, which can echo the request
// and with it a session token.
func explainReply(reply minio.ErrorResponse) error {
	status := reply.StatusCode
	answer := fmt.Sprint("the server answered ", status)
	if isS3Document(reply) {
		answer += " " + reply.Code
	}
	is := func(code string) bool { return isS3Document(reply) && reply.Code == code }
	switch {
	case status >= http.StatusInternalServerError && status != http.StatusNotImplemented,
		status == http.StatusTooManyRequests, status == http.StatusRequestTimeout,
		is("RequestTimeout"), is("OperationAborted"), is("IncompleteBody"):
		return fault.TryAgainf("%s; if that lasts, check its health and free space", answer)
	case is("BadDigest"), is("XAmzContentSHA256Mismatch"):
		return fault.TryAgainf("%s: the upload was damaged on its way; send it again", answer)
	case is("NoSuchBucket"):
		return fault.Invalidf("there is no such bucket; create it, or correct its name")
	case is("RequestTimeTooSkewed"):
		return fault.Invalidf("%s; set this machine's clock", answer)
	case is("EntityTooLarge"):
		return fault.Newf(fault.ErrTooLarge, "%s; write smaller objects", answer)
	case is("AuthorizationHeaderMalformed"), is("InvalidRegion"), is("PermanentRedirect"):
		return fault.Invalidf("%s; give the bucket's region as region=NAME", answer)
	case status == http.StatusForbidden, status == http.StatusUnauthorized, is("ExpiredToken"), is("InvalidToken"):
		return fault.Invalidf("%s; give a login that may get, put, delete and list in the bucket: "+
			"KEY:SECRET@, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or credentials=iam", answer)
	default:
		return fault.Invalidf("%s; check that the endpoint is an S3 API, and the options region and path_style", answer)
	}
}
