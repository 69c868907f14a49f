"""What the sandbox may ask of the keeper. Each module has `async def handle(keeper, request)`."""
