/** Keystone's own way to point at a domain. */
export type DomainRef = { readonly id: string } | { readonly name: string };

/** A user or a project. A name is unique only within its domain. */
export type Ref = { readonly id: string } | { readonly name: string; readonly domain: DomainRef };

export type Scope =
  | { readonly project: Ref }
  | { readonly domain: DomainRef }
  | { readonly system: { readonly all: true } }
  | { readonly 'OS-TRUST:trust': { readonly id: string } };

/** What is exchanged for a token at `authUrl`, which may end in `/v3` or not. */
export type Credentials = { readonly authUrl: string } & (
  | {
      readonly type: 'password';
      readonly user: Ref;
      readonly password: string;
      readonly scope?: Scope | undefined;
    }
  | { readonly type: 'token'; readonly token: string; readonly scope?: Scope | undefined }
  | {
      readonly type: 'application-credential';
      readonly credential: { readonly id: string } | { readonly name: string; readonly user: Ref };
      readonly secret: string;
    }
);

/** For a service that is not behind Keystone: the same headers, if any, go with every request. */
export interface FixedAuth {
  readonly type: 'none';
  readonly headers?: Readonly<Record<string, string>>;
}

export type Auth = Credentials | FixedAuth;

/** The body of `POST /v3/auth/tokens`. */
export function tokenRequest(credentials: Credentials): object {
  switch (credentials.type) {
    case 'password': {
      const { user, password, scope } = credentials;
      return {
        auth: { identity: { methods: ['password'], password: { user: { ...user, password } } }, scope },
      };
    }
    case 'token':
      return {
        auth: {
          identity: { methods: ['token'], token: { id: credentials.token } },
          scope: credentials.scope,
        },
      };
    case 'application-credential': {
      const application_credential = { ...credentials.credential, secret: credentials.secret };
      return { auth: { identity: { methods: ['application_credential'], application_credential } } };
    }
  }
}
