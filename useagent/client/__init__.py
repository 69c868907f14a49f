"""The Python SDK. It loads no Django. Import its public names from `useagent`."""
