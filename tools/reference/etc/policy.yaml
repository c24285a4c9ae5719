# Requests are not authenticated, so they may also do what only Nova could.
service_api: '@'
